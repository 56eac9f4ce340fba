# L2ML′ on Omniglot:  fsl run recipes/l2ml_omniglot.yaml
extends: base/omniglot_frozen.yaml
method: {name: l2ml}
stages:
  meta: {sampler: {ways: 128, queries: 2}}
