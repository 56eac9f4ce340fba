# APL on the standard Omniglot benchmark:  fsl run apl_omniglot
extends: base/omniglot_rotated_pretrained.yaml
method: {name: apl, arrivals: 16}
stages:
  meta: {steps: 3500, clip: 1, sampler: {ways: 20, shots: 0, queries: 6}}
