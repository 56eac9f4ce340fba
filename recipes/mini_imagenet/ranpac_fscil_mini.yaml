# RanPAC on miniImageNet, in sessions:  fsl run ranpac_fscil_mini
extends: base/fscil_mini.yaml
method: {name: ranpac, seen_images: null}
