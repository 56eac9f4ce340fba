# TIM on miniImageNet:  fsl run recipes/tim_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: tim}
