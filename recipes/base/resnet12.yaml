# ResNet-12 at 84 px, pre-trained on the seen classes. The CASTLE paper's lr is 0.1.
backbone: {name: resnet12}
preprocess: {size: 84, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
stages:
  pretrain:
    lr: 0.2
    sampler: {size: 256}
    augment: {pad: 8, flip: true, jitter: 0.4}
