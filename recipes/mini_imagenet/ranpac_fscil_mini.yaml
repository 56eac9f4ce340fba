# RanPAC on miniImageNet, in sessions:  fsl run recipes/ranpac_fscil_mini.yaml
extends: base/fscil_mini.yaml
method: {name: ranpac, seen_images: null}
