# FeCAM on miniImageNet, in sessions:  fsl run fecam_fscil_mini
extends: base/fscil_mini.yaml
method: {name: fecam, seen_images: null}
