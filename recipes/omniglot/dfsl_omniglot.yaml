# DFSL on Omniglot:  fsl run dfsl_omniglot
extends: base/omniglot_frozen.yaml
backbone: {last_relu: false}
method: {name: dfsl}
