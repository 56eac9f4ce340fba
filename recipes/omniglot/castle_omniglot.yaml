# CASTLE on Omniglot:  fsl run castle_omniglot
extends: base/omniglot_meta.yaml
method:
  name: castle
  classifiers: 16
  synthesizer: {name: neural_dictionary, deviation: 0.1}
stages:
  meta:
    steps: 1000
    lr: 0.02
    lr_scale: {synthesizer: 10}
    # Of 1,028 classes, uniform queries alone would hardly ever be of a fake-novel one.
    sampler: {ways: 12, queries: 1, seen_queries: 128}
