# FeCAM on Omniglot:  fsl run recipes/fecam_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: fecam}
