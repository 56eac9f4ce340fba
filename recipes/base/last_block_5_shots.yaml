# last_block_mini at 5 shots, with as many images a step.
extends: last_block_mini.yaml
stages:
  meta: {sampler: {ways: 8, shots: 5, queries: 6}}
evaluate: {shots: 5}
