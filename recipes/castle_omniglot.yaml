# CASTLE on Omniglot:  fsl run recipes/castle_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: castle, classifiers: 16}
stages:
  meta:
    steps: 1000
    lr: 0.01
    # Of 1,028 classes, uniform queries alone would hardly ever be of a fake-novel one.
    sampler: {ways: 16, queries: 3, seen_queries: 80}
    augment: {rotate: 12, shear: 0.15, zoom: 0.12, shift: 0.07}
    select: {every: 250}
