# CASTLE, after the pre-training of best_cifar_fs.
extends: [../cifar100/castle_cifar_fs.yaml, best_pretraining.yaml]
stages:
  meta: {lr: 3e-3}
