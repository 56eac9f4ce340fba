# RanPAC on miniImageNet:  fsl run recipes/ranpac_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: ranpac}
