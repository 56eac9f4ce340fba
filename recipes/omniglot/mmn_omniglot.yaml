# MMN on the standard Omniglot benchmark:  fsl run recipes/mmn_omniglot.yaml
extends: base/omniglot_rotated.yaml
backbone: {last_relu: false}
method: {name: mmn, width: 128}
stages:
  meta: {steps: 15000, lr: 2e-3, sampler: {tasks: 1, ways: 40, least_ways: 5, shots: 3, queries: 3}}
