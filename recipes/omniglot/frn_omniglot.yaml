# FRN on Omniglot:  fsl run frn_omniglot
extends: base/omniglot_meta.yaml
backbone: {pools: 3}  # for a map of 3×3
method: {name: frn}
