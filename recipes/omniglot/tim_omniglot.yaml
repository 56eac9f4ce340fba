# TIM on Omniglot:  fsl run tim_omniglot
extends: base/omniglot_conv4.yaml
method: {name: tim}
