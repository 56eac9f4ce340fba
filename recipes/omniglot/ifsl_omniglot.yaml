# IFSL on Omniglot:  fsl run ifsl_omniglot
extends: base/omniglot_frozen.yaml
method: {name: ifsl}
