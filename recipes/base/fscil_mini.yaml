# miniImageNet in sessions, with a ResNet-18 that is trained on the base classes.
extends: fscil_pretraining.yaml
dataset: {name: fscil_mini_imagenet}
backbone: {name: resnet18}
stages:
  pretrain:
    steps: 22500  # 100 epochs
    augment: {min_area: 0.25, flip: true, jitter: 0.2}
