# Centred cosine on miniImageNet:  fsl run recipes/centred_cosine_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: centred_cosine}
