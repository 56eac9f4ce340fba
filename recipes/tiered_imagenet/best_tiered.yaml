# Our best method on tieredImageNet:  fsl run best_tiered
# The pre-training's settings are from Conv-4, and haven't been tried on ResNet-12.
extends: [base/tiered_resnet12.yaml, base/best_pretraining.yaml]
method: {name: whitened_views}
