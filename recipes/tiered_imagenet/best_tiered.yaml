# Our best method on tieredImageNet:  fsl run recipes/best_tiered.yaml
# The pre-training's settings are from Conv-4, and haven't been tried on ResNet-12.
extends: [base/tiered_resnet12.yaml, base/best_pretraining.yaml]
method: {name: whitened_views}
