# aCASTLE on miniImageNet:  fsl run acastle_mini
extends: base/mini_meta.yaml
method: {name: acastle}
stages:
  meta: {lr: 2e-4, sampler: {ways: 16, queries: 0}}
