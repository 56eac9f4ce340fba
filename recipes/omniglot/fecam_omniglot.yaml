# FeCAM on Omniglot:  fsl run fecam_omniglot
extends: base/omniglot_conv4.yaml
method: {name: fecam}
