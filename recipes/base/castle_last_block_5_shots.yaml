# castle_last_block_mini tuned at 5 shots, with as many images a step.
extends: ../mini_imagenet/castle_last_block_mini.yaml
method: {novel_share: 0.216}
stages:
  meta: {lr: 0.18, lr_scale: {backbone: 0.00641, synthesizer: 0.1}, sampler: {ways: 8, shots: 5, seen_queries: 48}}
evaluate: {shots: 5}
