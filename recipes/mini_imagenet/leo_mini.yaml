# LEO on miniImageNet, with a frozen ResNet-12:  fsl run leo_mini
extends: base/mini_resnet12.yaml
method: {name: leo, length: 2.93, dropout: 0.0705}  # these and the rate were tuned
stages:
  meta:
    steps: 1000
    freeze: backbone
    per_class: 100
    optimizer: adamw
    lr: 1.12e-4
    weight_decay: 0
    clip: 0.1
    sampler: {shots: [1, 5], queries: 15}
    select: {every: 250}
evaluate: {ways: 5}
