# LEO on miniImageNet, with a frozen ResNet-12:  fsl run leo_mini
extends: base/mini_resnet12.yaml
method: {name: leo}
stages:
  meta:
    steps: 3000
    freeze: backbone
    per_class: 100
    optimizer: adamw
    lr: 3e-4
    weight_decay: 0
    clip: 0.1
    sampler: {shots: [1, 5], queries: 15}
    select: {every: 500}
evaluate: {ways: 5}
