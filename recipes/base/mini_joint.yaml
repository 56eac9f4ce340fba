# GCR's protocols on miniImageNet (its 4.1 and 4.2): the unseen classes' shots are trained on.
# For 1 shot, add: evaluate.shots=1 stages.meta.sampler.shots=1 stages.meta.sampler.ways=30
extends: mini_conv4.yaml
stages:
  pretrain:
    steps: 25000
    lr: 0.1
    augment: &distort {pad: 8, flip: true}
    select: {every: 250}
  hallucinator: {steps: 0}
  meta:
    novel: true
    steps: 9000
    lr: 1e-3
    schedule: {name: step, factor: 0.1, every: 3000}
    sampler: {ways: 20, shots: 5, queries: 5}
    augment: *distort
evaluate: {shots: 5, queries: 5, tasks: 600, metrics: u_to_u, evaluations: [episodic, all_classes], draws: 5}
