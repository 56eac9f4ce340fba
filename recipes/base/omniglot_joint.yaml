# GCR's protocols on Omniglot with rotated classes: one shot of each unseen class is trained on.
dataset: {name: omniglot, rotations: true}
backbone: {name: conv4}
stages:
  pretrain:
    steps: 6000
    lr: 0.1
    augment: &distort {rotate: 10, shear: 0.15, zoom: 0.12, shift: 0.06}
  hallucinator: {steps: 0}
  meta:
    novel: true
    steps: 500
    lr: 0.01
    sampler: {ways: 60, queries: 3}
    augment: *distort
evaluate: {ways: [5, 20], shots: 1, tasks: 1000, metrics: u_to_u, evaluations: [episodic, all_classes], draws: 3}
