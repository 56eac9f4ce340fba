# TEEN on miniImageNet, in sessions:  fsl run teen_fscil_mini
extends: base/fscil_mini.yaml
method: {name: teen, seen_images: null, shift: 0.5}
