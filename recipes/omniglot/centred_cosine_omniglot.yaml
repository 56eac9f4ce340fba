# Centred cosine on Omniglot:  fsl run recipes/centred_cosine_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: centred_cosine}
