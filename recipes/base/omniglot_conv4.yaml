# Omniglot's 1,028 unrotated seen characters with a pre-trained Conv-4, sized for a CPU.
dataset: {name: omniglot}
backbone: {name: conv4}
stages:
  pretrain:
    steps: 1500
    lr: 0.1
    sampler: {size: 128}
    augment: {rotate: 12, shear: 0.15, zoom: 0.12, shift: 0.07}
    select: {every: 500}
evaluate: {ways: [5, 20], shots: [1, 5], tasks: 2000}
