# TEEN on miniImageNet, in sessions:  fsl run recipes/teen_fscil_mini.yaml
extends: base/fscil_mini.yaml
method: {name: teen, seen_images: null, shift: 0.5}
