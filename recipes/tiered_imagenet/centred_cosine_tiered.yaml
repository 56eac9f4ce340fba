# Centred cosine on tieredImageNet:  fsl run recipes/centred_cosine_tiered.yaml
extends: base/tiered_resnet12.yaml
method: {name: centred_cosine}
