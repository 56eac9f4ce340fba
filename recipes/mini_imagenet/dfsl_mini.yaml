# DFSL on miniImageNet:  fsl run dfsl_mini
extends: base/mini_meta.yaml
backbone: {last_relu: false}
method: {name: dfsl}
stages:
  meta: {lr: 0.1, sampler: {queries: 3}}  # its authors' rate: at CASTLE's 1e-4 it doesn't learn
