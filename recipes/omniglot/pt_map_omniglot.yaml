# PT-MAP on Omniglot:  fsl run recipes/pt_map_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: pt_map}
