# BD-CSPN on Omniglot:  fsl run recipes/bd_cspn_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: bd_cspn}
