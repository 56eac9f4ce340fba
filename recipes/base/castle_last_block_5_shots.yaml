# castle_last_block_mini at 5 shots, with as many images a step.
extends: ../mini_imagenet/castle_last_block_mini.yaml
stages:
  meta: {sampler: {ways: 8, shots: 5, seen_queries: 48}}
evaluate: {shots: 5}
