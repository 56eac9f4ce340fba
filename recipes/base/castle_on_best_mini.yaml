# CASTLE's meta-training, after the pre-training of best_mini.
extends: [../best_mini.yaml, castle.yaml]
stages:
  meta: {steps: 1500}
