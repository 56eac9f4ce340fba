# BD-CSPN on miniImageNet:  fsl run recipes/bd_cspn_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: bd_cspn}
