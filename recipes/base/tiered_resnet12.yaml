# tieredImageNet under the CASTLE paper's protocol: 351 seen classes, and 5 or all 160 unseen ones.
extends: resnet12.yaml
dataset: {name: tiered_imagenet}
stages:
  pretrain:
    steps: 100000  # about 60 epochs
    select: {every: 1600}
evaluate: {ways: [5, 160], shots: [1, 5], tasks: 10000}
