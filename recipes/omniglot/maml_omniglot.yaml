# MAML on Omniglot:  fsl run maml_omniglot
extends: base/omniglot_meta.yaml
method: {name: maml, inner_steps: 3, test_steps: 10}
stages:
  meta:
    steps: 200
    optimizer: adamw
    lr: 1e-4
    sampler: {tasks: 2, shots: 1}
    select: {every: 100, tasks: 100}
# Each test task adapts the backbone.
evaluate: {ways: 5, shots: 1, tasks: 600}
