# α-TIM on Omniglot:  fsl run alpha_tim_omniglot
extends: base/omniglot_conv4.yaml
method: {name: alpha_tim}
