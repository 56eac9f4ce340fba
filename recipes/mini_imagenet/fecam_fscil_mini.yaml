# FeCAM on miniImageNet, in sessions:  fsl run recipes/fecam_fscil_mini.yaml
extends: base/fscil_mini.yaml
method: {name: fecam, seen_images: null}
