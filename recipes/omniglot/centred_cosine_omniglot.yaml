# Centred cosine on Omniglot:  fsl run centred_cosine_omniglot
extends: base/omniglot_conv4.yaml
method: {name: centred_cosine}
