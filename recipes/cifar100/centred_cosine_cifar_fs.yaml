# Centred cosine on CIFAR-FS:  fsl run centred_cosine_cifar_fs
extends: base/cifar_fs_conv4.yaml
method: {name: centred_cosine}
