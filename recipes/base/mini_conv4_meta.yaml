# Then one budget for every method: 500 steps of about 150 images, on the last two blocks.
extends: mini_conv4_pretrained.yaml
stages:
  meta: {steps: 500, last_blocks: 2, optimizer: adamw, lr: 1e-3}
