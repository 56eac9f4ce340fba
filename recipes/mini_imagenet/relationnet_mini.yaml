# RelationNet on miniImageNet:  fsl run relationnet_mini
extends: base/mini_conv4.yaml
backbone: {pools: 2}
method: {name: relationnet}
stages:
  meta:
    steps: 500000
    optimizer: adamw
    lr: 1e-3
    weight_decay: 0
    schedule: {name: step, every: 100000}
    sampler: {ways: 5, shots: [1, 5], queries: 15}
    select: {every: 5000, metric: u_to_u}
