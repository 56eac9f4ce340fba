# TEEN on Omniglot:  fsl run teen_omniglot
extends: base/omniglot_conv4.yaml
method: {name: teen}
