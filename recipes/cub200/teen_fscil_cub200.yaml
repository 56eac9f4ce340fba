# TEEN on CUB-200, in sessions:  fsl run teen_fscil_cub200
extends: base/fscil_cub200.yaml
method: {name: teen, seen_images: null, shift: 0.5}
