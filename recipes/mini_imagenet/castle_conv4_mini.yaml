# CASTLE on miniImageNet with Conv-4, sized for a CPU:  fsl run recipes/castle_conv4_mini.yaml
extends: base/mini_conv4_meta.yaml
method: {name: castle}
stages:
  meta: {sampler: {shots: [1, 5]}}
