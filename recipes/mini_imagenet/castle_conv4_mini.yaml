# CASTLE on miniImageNet with Conv-4, sized for a CPU:  fsl run castle_conv4_mini
extends: base/mini_conv4_meta.yaml
method: {name: castle}
stages:
  meta: {sampler: {shots: [1, 5]}}
