# FeCAM on CIFAR-100, in sessions:  fsl run recipes/fecam_fscil_cifar100.yaml
extends: base/fscil_cifar100.yaml
method: {name: fecam, seen_images: null}
