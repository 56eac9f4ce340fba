# TEEN on CIFAR-100, in sessions:  fsl run teen_fscil_cifar100
extends: base/fscil_cifar100.yaml
method: {name: teen, seen_images: null}
