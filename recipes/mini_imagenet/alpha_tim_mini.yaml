# α-TIM on miniImageNet:  fsl run recipes/alpha_tim_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: alpha_tim}
