# CUB-200 in sessions, with an ImageNet ResNet-18 that is fine-tuned on the base classes.
extends: fscil_pretraining.yaml
dataset: {name: fscil_cub200}
backbone: {name: resnet18.tv_in1k, pretrained: true}
stages:
  pretrain:
    steps: 2200  # 100 epochs
    lr: 0.005
    augment: {min_area: 0.25, flip: true}
