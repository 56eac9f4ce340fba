# The standard Omniglot benchmark after 8 epochs of our own pre-training, which a CPU can afford.
extends: [omniglot_rotated.yaml, best_pretraining.yaml]
stages:
  pretrain: {steps: 2600, method: {scale: 16}, warmup: 50, sampler: {size: 256}}
