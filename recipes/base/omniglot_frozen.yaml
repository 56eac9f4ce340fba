# Then a meta-training on the frozen backbone's features, which are computed once.
extends: omniglot_conv4.yaml
stages:
  meta: {steps: 1000, optimizer: adamw, lr: 1e-3, sampler: {shots: [1, 5]}, select: {every: 250}}
