# Omniglot's 1,028 unrotated seen characters with a pre-trained Conv-4, sized for a CPU.
dataset: {name: omniglot}
backbone: {name: conv4}
stages:
  pretrain:
    steps: 3000
    lr: 0.1
    weight_decay: 1e-3
    augment: {rotate: 15, shear: 0.2, zoom: 0.15, shift: 0.08}
    select: {every: 1000}
evaluate: {ways: [5, 20], shots: [1, 5], tasks: 2000}
