# CASTLE on miniImageNet with Conv-4, sized for a CPU:  fsl run castle_conv4_mini
extends: base/mini_conv4_meta.yaml
method: {name: castle, novel_share: 0.501}  # about as in a test task
stages:
  meta: {lr: 0.0633, lr_scale: {synthesizer: 0.0313}, sampler: {shots: [1, 5]}}
