# Our best method on CIFAR-100, in sessions:  fsl run recipes/best_fscil_cifar100.yaml
# These settings are CIFAR-FS's, and haven't been chosen for this protocol.
extends: [base/fscil_cifar100.yaml, base/best_pretraining.yaml]
method: {name: whitened_views, seen_images: null}
