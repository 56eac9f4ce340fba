# MAML on miniImageNet:  fsl run maml_mini
extends: base/mini_conv4.yaml
backbone: {width: 32}
method: {name: maml, inner_steps: 5, test_steps: 10}
stages:
  meta:
    steps: 60000
    optimizer: adamw
    lr: 1e-3
    weight_decay: 0
    schedule: constant
    sampler: {tasks: 4, ways: 5, shots: [1, 5], queries: 15}
    select: {every: 1000}
evaluate: {tasks: 600}
