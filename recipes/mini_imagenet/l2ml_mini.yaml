# L2ML′ on miniImageNet:  fsl run l2ml_mini
extends: base/mini_meta.yaml
method: {name: l2ml}
stages:
  meta: {sampler: {ways: 64, queries: 2}}
