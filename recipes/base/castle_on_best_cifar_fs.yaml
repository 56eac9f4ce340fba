# CASTLE's meta-training, after the pre-training of best_cifar_fs.
extends: [../best_cifar_fs.yaml, ../castle_cifar_fs.yaml]
stages:
  pretrain: {lr: 0.01}  # best_cifar_fs's, which castle_cifar_fs replaced
  meta: {lr: 3e-3}
