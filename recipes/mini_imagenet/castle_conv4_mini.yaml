# CASTLE on miniImageNet with Conv-4, sized for a CPU:  fsl run castle_conv4_mini
extends: base/mini_conv4_meta.yaml
method: {name: castle, novel_share: 0.5}  # as in a test task
stages:
  meta: {lr_scale: {synthesizer: 0.03}, sampler: {shots: [1, 5]}}
