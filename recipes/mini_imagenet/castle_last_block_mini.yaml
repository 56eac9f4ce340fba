# CASTLE on miniImageNet, training ResNet-12's last block:  fsl run castle_last_block_mini
# For a CPU, with a checkpoint: add backbone.weights=FILE stages.pretrain.steps=0
extends: [castle_mini.yaml, base/last_block.yaml]
method: {novel_share: 0.344}  # this and the rates were tuned at 1 shot
stages:
  meta: {lr: 0.117, lr_scale: {backbone: 0.0298, synthesizer: 0.0332}, sampler: {seen_queries: 64}}
