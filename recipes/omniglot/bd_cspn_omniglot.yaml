# BD-CSPN on Omniglot:  fsl run bd_cspn_omniglot
extends: base/omniglot_conv4.yaml
method: {name: bd_cspn}
