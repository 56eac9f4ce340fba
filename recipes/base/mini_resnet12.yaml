# miniImageNet under the CASTLE paper's protocol: 64 seen classes, and 5 or all 20 unseen ones.
extends: resnet12.yaml
dataset: {name: mini_imagenet}
stages:
  pretrain:
    steps: 12500  # 100 epochs
    select: {every: 125}
evaluate: {ways: [5, 20], shots: [1, 5], tasks: 10000}
