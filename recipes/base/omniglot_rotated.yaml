# The standard Omniglot benchmark, in which quarter turns make four classes of each character.
dataset: {name: omniglot, rotations: true, holdout: [0, 0]}
backbone: {name: conv4}
stages:
  pretrain:
    steps: 0
    lr: 0.1
    augment: &distort {rotate: 10, shear: 0.15, zoom: 0.12, shift: 0.06}
  meta:
    optimizer: adamw
    lr: 1e-3
    sampler: {shots: [1, 5]}
    augment: *distort
    select: {every: 1000, metric: u_to_u}
evaluate: {ways: [5, 20], shots: [1, 5], tasks: 2000, metrics: u_to_u}
