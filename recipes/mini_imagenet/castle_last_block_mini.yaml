# CASTLE on miniImageNet, training ResNet-12's last block:  fsl run castle_last_block_mini
# For a CPU, with a checkpoint: add backbone.weights=FILE stages.pretrain.steps=0
extends: [castle_mini.yaml, base/last_block.yaml]
stages:
  meta: {lr: 3e-3, sampler: {seen_queries: 64}}
