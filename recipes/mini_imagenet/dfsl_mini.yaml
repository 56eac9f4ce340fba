# DFSL on miniImageNet:  fsl run dfsl_mini
extends: base/mini_meta.yaml
backbone: {last_relu: false}
method: {name: dfsl}
stages:
  meta: {sampler: {queries: 3}}
