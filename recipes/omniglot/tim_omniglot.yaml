# TIM on Omniglot:  fsl run recipes/tim_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: tim}
