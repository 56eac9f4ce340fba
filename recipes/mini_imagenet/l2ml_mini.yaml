# L2ML′ on miniImageNet:  fsl run recipes/l2ml_mini.yaml
extends: base/mini_meta.yaml
method: {name: l2ml}
stages:
  meta: {sampler: {ways: 64, queries: 2}}
