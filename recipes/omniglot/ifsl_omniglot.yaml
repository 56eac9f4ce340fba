# IFSL on Omniglot:  fsl run recipes/ifsl_omniglot.yaml
extends: base/omniglot_frozen.yaml
method: {name: ifsl}
