# Our best method on tieredImageNet:  fsl run recipes/best_tiered.yaml
extends: [base/tiered_resnet12.yaml, base/best_resnet12.yaml]
