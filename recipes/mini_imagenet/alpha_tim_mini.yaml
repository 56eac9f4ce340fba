# α-TIM on miniImageNet:  fsl run alpha_tim_mini
extends: base/mini_resnet12.yaml
method: {name: alpha_tim}
