# Conv-4 after 20 epochs on miniImageNet's seen classes, which take a CPU core half an hour.
extends: mini_conv4.yaml
stages:
  pretrain:
    steps: 10000
    optimizer: muon
    lr: 0.005
    lr_scale: {head: 0.3}
    weight_decay: 0.1
    warmup: 50
    sampler: {size: 64}
    sizes: [32, 48, 48, 64]
    augment: {pad: 4, flip: true}
