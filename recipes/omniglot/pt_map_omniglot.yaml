# PT-MAP on Omniglot:  fsl run pt_map_omniglot
extends: base/omniglot_conv4.yaml
method: {name: pt_map}
