# FeCAM on miniImageNet:  fsl run fecam_mini
extends: base/mini_resnet12.yaml
method: {name: fecam}
