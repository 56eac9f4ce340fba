# Centred cosine on CIFAR-FS:  fsl run recipes/centred_cosine_cifar_fs.yaml
extends: base/cifar_fs_conv4.yaml
method: {name: centred_cosine}
