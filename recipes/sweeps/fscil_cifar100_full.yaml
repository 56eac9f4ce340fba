# Class-incremental CIFAR-100 with TEEN's own training, on a GPU:  fsl sweep fscil_cifar100_full
extends: fscil_cifar100_sgd.yaml
recipe: teen_fscil_cifar100_full
