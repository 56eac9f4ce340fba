# TEEN on miniImageNet:  fsl run teen_mini
extends: base/mini_resnet12.yaml
method: {name: teen}
