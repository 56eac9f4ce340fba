# RanPAC on miniImageNet:  fsl run ranpac_mini
extends: base/mini_resnet12.yaml
method: {name: ranpac}
