# α-TIM on Omniglot:  fsl run recipes/alpha_tim_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: alpha_tim}
