# RanPAC on Omniglot:  fsl run ranpac_omniglot
extends: base/omniglot_conv4.yaml
method: {name: ranpac}
