# CIFAR-100 in sessions, with a ResNet-20 that is trained on the base classes.
extends: fscil_pretraining.yaml
dataset: {name: fscil_cifar100}
backbone: {name: resnet20}
stages:
  pretrain:
    steps: 22500  # 100 epochs
    augment: {pad: 4, flip: true, jitter: 0.2}
