# FeCAM on miniImageNet:  fsl run recipes/fecam_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: fecam}
