# TEEN on miniImageNet:  fsl run recipes/teen_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: teen}
