# Our best method's pre-training. It goes over any recipe that has a pretrain stage.
backbone: {last_relu: false}
stages:
  pretrain:
    method: {name: cosine_pretraining}
    optimizer: muon
    lr: 0.01
    weight_decay: 0.1
