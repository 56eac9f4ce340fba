# L2ML′ on Omniglot:  fsl run l2ml_omniglot
extends: base/omniglot_frozen.yaml
method: {name: l2ml}
stages:
  meta: {sampler: {ways: 128, queries: 2}}
