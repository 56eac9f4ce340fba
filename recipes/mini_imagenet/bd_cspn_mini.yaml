# BD-CSPN on miniImageNet:  fsl run bd_cspn_mini
extends: base/mini_resnet12.yaml
method: {name: bd_cspn}
