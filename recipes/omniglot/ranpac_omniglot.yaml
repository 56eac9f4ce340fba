# RanPAC on Omniglot:  fsl run recipes/ranpac_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: ranpac}
