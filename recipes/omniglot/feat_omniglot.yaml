# FEAT on Omniglot:  fsl run feat_omniglot
extends: base/omniglot_meta.yaml
method: {name: feat, temperature: 8}
