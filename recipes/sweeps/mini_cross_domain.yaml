# miniImageNet's backbone on CIFAR-FS, or another evaluate.dataset:  fsl sweep mini_cross_domain
extends: mini_transductive.yaml
overrides: {evaluate.dataset: {name: cifar_fs}}
