# What CASTLE's dictionary adds on CIFAR-FS:  fsl sweep cifar_fs_dictionary
extends: castle_dictionary_full.yaml
recipe: castle_cifar_fs
