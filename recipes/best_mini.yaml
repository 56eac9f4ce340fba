# Our best method on miniImageNet:  fsl run recipes/best_mini.yaml
extends: [base/mini_resnet12.yaml, base/best_resnet12.yaml]
stages:
  pretrain: {steps: 18000}  # 144 epochs
