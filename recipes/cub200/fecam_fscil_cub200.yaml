# FeCAM on CUB-200, in sessions:  fsl run fecam_fscil_cub200
extends: base/fscil_cub200.yaml
method: {name: fecam, seen_images: null}
