# mAP-DLM on miniImageNet:  fsl run map_dlm_mini
extends: base/mini_conv4.yaml
method: {name: map_dlm}
stages:
  meta:
    steps: 25000
    optimizer: adamw
    lr: 1e-3
    weight_decay: 0
    schedule: {name: step, factor: 0.75}
    sampler: {ways: 8, shots: [1, 5], queries: 15}
    select: {every: 1000}
