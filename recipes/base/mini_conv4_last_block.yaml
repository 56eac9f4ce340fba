# Then 400 of GCR's episodes on the last block, and its test tasks.
extends: mini_conv4_pretrained.yaml
stages:
  meta:
    steps: 400
    last_blocks: 1
    optimizer: adamw
    lr: 1e-3
    schedule: cosine
    sampler: {ways: 20, queries: 5}
evaluate: {queries: 5, tasks: 600, metrics: u_to_u}
