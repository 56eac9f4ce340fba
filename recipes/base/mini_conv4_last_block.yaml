# The budget and the test tasks of mini_joint_last_block, without the novel shots.
extends: mini_conv4_pretrained.yaml
stages:
  meta:
    steps: 1500
    last_blocks: 1
    optimizer: adamw
    lr: 1e-3
    schedule: cosine
    sampler: {ways: 20, queries: 5}
evaluate: {queries: 5, tasks: 600, metrics: u_to_u}
