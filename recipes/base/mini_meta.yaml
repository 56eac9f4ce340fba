# Then the meta-training that the CASTLE paper gives every method it compares with (its A.4).
extends: mini_resnet12.yaml
stages:
  meta:
    steps: 4000
    lr: 1e-4
    schedule: {name: step, factor: 0.5, every: 2000}
    sampler: {ways: 5, shots: [1, 5], queries: 15}
    select: {every: 250}
