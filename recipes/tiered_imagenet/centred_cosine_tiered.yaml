# Centred cosine on tieredImageNet:  fsl run centred_cosine_tiered
extends: base/tiered_resnet12.yaml
method: {name: centred_cosine}
