# Then one budget for every method: 500 steps, on the last block or on frozen features.
extends: mini_conv4_pretrained.yaml
stages:
  meta: {steps: 500, last_blocks: 1, optimizer: adamw, lr: 1e-3}
