# MatchingNet on miniImageNet:  fsl run matchingnet_mini
extends: base/mini_conv4.yaml
method: {name: matchingnet}
stages:
  meta:
    steps: 60000
    optimizer: adamw
    lr: 1e-3
    sampler: {ways: 5, shots: [1, 5], queries: 15}
    select: {}
