# Our best method's pre-training and classifier, over base/resnet12.yaml.
backbone: {last_relu: false}
method: {name: whitened_views}
stages:
  pretrain:
    method: {name: transfer_pretraining}
    optimizer: muon
    lr: 5e-3
    weight_decay: 0.1
    warmup: 200
    augment: {size: 64, min_area: 0.35, pad: 0}
    select: null
