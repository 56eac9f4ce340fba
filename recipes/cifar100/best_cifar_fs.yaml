# Our best method on CIFAR-FS:  fsl run best_cifar_fs
extends: [base/cifar_fs_conv4.yaml, base/best_pretraining.yaml]
method: {name: whitened_views}
