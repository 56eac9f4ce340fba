# Our best method on Omniglot:  fsl run recipes/best_omniglot.yaml
extends: base/omniglot_conv4.yaml
backbone: {last_relu: false}
method: {name: whitened_views, flip: false, zooms: [0.9, 1, 1.1], shrinkage: 0.5}
stages:
  pretrain:
    method: {name: transfer_pretraining, scale: 16}
    optimizer: muon
    lr: 0.01
    weight_decay: 0.1
