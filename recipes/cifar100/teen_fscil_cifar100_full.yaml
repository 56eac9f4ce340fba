# TEEN on CIFAR-100 with its authors' training, which needs a GPU:  fsl run teen_fscil_cifar100_full
extends: teen_fscil_cifar100.yaml
stages:
  pretrain:
    steps: 67500  # 600 epochs
    sampler: {size: 256}
    augment: {jitter: 0}
    augmentations: [auto_augment, {name: cutout, side: 0.5, fill: black}]
