# Our best method on CIFAR-100, in sessions:  fsl run best_fscil_cifar100
extends: [base/fscil_cifar100.yaml, base/best_pretraining.yaml]
method: {name: whitened_views, seen_images: null, covariance: 2, upside_down: true, zooms: [1, 1.25], boost: 1.1}
stages:
  pretrain:
    method: {name: moment_pretraining, scale: 32, upside_down: true, attraction: 1}
    steps: 18000  # 80 epochs
    warmup: 100
    augmentations: cutout
