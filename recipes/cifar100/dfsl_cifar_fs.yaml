# DFSL on CIFAR-FS:  fsl run dfsl_cifar_fs
extends: base/cifar_fs_conv4.yaml
method: {name: dfsl}
stages:
  pretrain: {method: mc_knn}  # the linear pre-training that the other methods share
  meta: {steps: 1000, lr: 0.1, sampler: {shots: [1, 5]}, select: {every: 250}}
