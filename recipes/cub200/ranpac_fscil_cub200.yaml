# RanPAC on CUB-200, in sessions:  fsl run ranpac_fscil_cub200
extends: base/fscil_cub200.yaml
method: {name: ranpac, seen_images: null}
