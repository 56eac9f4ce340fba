# FEAT on Omniglot:  fsl run recipes/feat_omniglot.yaml
extends: base/omniglot_meta.yaml
method: {name: feat, temperature: 8}
