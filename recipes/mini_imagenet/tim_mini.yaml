# TIM on miniImageNet:  fsl run tim_mini
extends: base/mini_resnet12.yaml
method: {name: tim}
