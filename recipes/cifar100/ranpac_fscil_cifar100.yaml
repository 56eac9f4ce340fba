# RanPAC on CIFAR-100, in sessions:  fsl run ranpac_fscil_cifar100
extends: base/fscil_cifar100.yaml
method: {name: ranpac, seen_images: null}
