# PT-MAP on miniImageNet:  fsl run pt_map_mini
extends: base/mini_resnet12.yaml
method: {name: pt_map}
