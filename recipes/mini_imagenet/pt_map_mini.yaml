# PT-MAP on miniImageNet:  fsl run recipes/pt_map_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: pt_map}
