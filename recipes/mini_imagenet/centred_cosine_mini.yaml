# Centred cosine on miniImageNet:  fsl run centred_cosine_mini
extends: base/mini_resnet12.yaml
method: {name: centred_cosine}
