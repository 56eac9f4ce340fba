# CASTLE's dictionary, trained on images that the backbone never saw:  fsl run castle_held_out_mini
# For a CPU, with a checkpoint: add backbone.weights=FILE stages.pretrain.steps=0
extends: base/mini_resnet12.yaml
method:
  name: castle
  synthesizer: {name: neural_dictionary, size: 128, deviation: 0.05}
  classifiers: 1
  balance: true
stages:
  meta:
    held_out: 30
    freeze: [backbone, head]
    last_blocks: 1  # nothing of it trains, but its input is cached for castle_last_block_mini too
    steps: 300
    optimizer: adamw
    lr: 1e-4
    lr_scale: {balance: 100}
    weight_decay: 0
    schedule: constant
    sampler: {tasks: 8, ways: 5, shots: [1, 5], queries: 15, seen_queries: 75}
evaluate: {ways: 5}
