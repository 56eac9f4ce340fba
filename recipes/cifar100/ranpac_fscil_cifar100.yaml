# RanPAC on CIFAR-100, in sessions:  fsl run recipes/ranpac_fscil_cifar100.yaml
extends: base/fscil_cifar100.yaml
method: {name: ranpac, seen_images: null}
