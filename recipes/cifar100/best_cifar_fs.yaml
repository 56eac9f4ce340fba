# Our best method on CIFAR-FS:  fsl run recipes/best_cifar_fs.yaml
extends: [base/cifar_fs_conv4.yaml, base/best_pretraining.yaml]
method: {name: whitened_views}
