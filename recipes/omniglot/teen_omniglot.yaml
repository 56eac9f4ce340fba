# TEEN on Omniglot:  fsl run recipes/teen_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: teen}
