# CASTLE on CIFAR-FS:  fsl run castle_cifar_fs
extends: [base/cifar_fs_conv4.yaml, base/castle.yaml]
stages:
  meta: {steps: 750, lr: 0.01, schedule: cosine, augment: {pad: 4, flip: true, jitter: 0.2}}
