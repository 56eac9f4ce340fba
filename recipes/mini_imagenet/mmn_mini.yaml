# MMN on miniImageNet:  fsl run mmn_mini
extends: base/mini_conv4.yaml
method: {name: mmn}
stages:
  meta:
    steps: 100000
    optimizer: adamw
    lr: 1e-3
    weight_decay: 0
    schedule: {name: step, every: 20000}
    sampler: {tasks: 16}
    select: {every: 2000}
