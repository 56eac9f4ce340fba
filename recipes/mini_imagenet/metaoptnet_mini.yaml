# MetaOptNet-SVM on miniImageNet:  fsl run metaoptnet_mini
extends: base/mini_resnet12.yaml
backbone: {drop_block: 0.1}
method: {name: metaoptnet}
stages:
  pretrain: {steps: 0}
  meta:
    steps: 60000
    lr: 0.1
    schedule: {name: step, factor: 0.06, every: 20000}
    sampler: {tasks: 8, ways: 5, shots: [1, 5, 15], queries: 6}  # the paper has 15 alone
    augment: {pad: 8, flip: true, jitter: 0.4}
    select: {every: 1000, shots: 5}
