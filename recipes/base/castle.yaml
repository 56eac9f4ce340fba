# CASTLE's method and meta-training (the paper's A.4).
method:
  name: castle
  synthesizer: {name: neural_dictionary, size: 128}
  classifiers: 64
  ways: 5
stages:
  meta:
    steps: 4000
    lr: 1e-3  # the paper has 1e-4, at which the harmonic mean is still rising when training ends
    schedule: {name: step, factor: 0.5, every: 2000}
    # The paper has a model for each shot count: add stages.meta.sampler.shots=5 evaluate.shots=5.
    sampler: {ways: 24, shots: [1, 5], queries: 0, seen_queries: 128}
    select: {every: 250}
