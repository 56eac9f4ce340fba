# Then a short meta-training of the whole network.
extends: omniglot_conv4.yaml
stages:
  meta:
    steps: 500
    lr: 0.01
    sampler: {shots: [1, 5]}
    augment: {rotate: 15, shear: 0.2, zoom: 0.15, shift: 0.08}
    select: {every: 250}
