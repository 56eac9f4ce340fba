# Our best method on Omniglot:  fsl run best_omniglot
extends: [base/omniglot_conv4.yaml, base/best_pretraining.yaml]
method: {name: whitened_views, flip: false, zooms: [0.9, 1, 1.1], shrinkage: 0.5}
stages:
  pretrain: {method: {scale: 16}}
