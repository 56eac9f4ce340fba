# The same with 3×3 maps, for a relation module.
extends: omniglot_rotated_pretrained.yaml
backbone: {pools: 3}
stages:
  pretrain: {optimizer: adamw, lr: 5e-3}  # Muon's step on so wide a head is slow on a CPU
