# FeCAM on CIFAR-100, in sessions:  fsl run fecam_fscil_cifar100
extends: base/fscil_cifar100.yaml
method: {name: fecam, seen_images: null}
