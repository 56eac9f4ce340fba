# DFSL on Omniglot:  fsl run recipes/dfsl_omniglot.yaml
extends: base/omniglot_frozen.yaml
backbone: {last_relu: false}
method: {name: dfsl}
