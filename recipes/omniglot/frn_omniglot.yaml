# FRN on Omniglot:  fsl run recipes/frn_omniglot.yaml
extends: base/omniglot_meta.yaml
backbone: {pools: 3}  # for a map of 3×3
method: {name: frn}
