# MMN on the standard Omniglot benchmark:  fsl run mmn_omniglot
extends: base/omniglot_rotated_pretrained.yaml
method: {name: mmn, width: 128}
stages:
  meta: {steps: 3000, sampler: {tasks: 1, ways: 40, least_ways: 5, shots: 5, queries: 3}}
