# For CASTLE's rivals: the budget of castle_last_block_mini, which is 88 images a step.
extends: [mini_resnet12.yaml, last_block.yaml]
stages:
  meta: {lr: 1e-3, sampler: {ways: 11, queries: 7}}
