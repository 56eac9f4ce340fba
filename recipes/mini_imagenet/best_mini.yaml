# Our best method on miniImageNet:  fsl run best_mini
# The pre-training's settings are from Conv-4, and haven't been tried on ResNet-12.
extends: [base/mini_resnet12.yaml, base/best_pretraining.yaml]
method: {name: whitened_views}
