# IFSL on miniImageNet:  fsl run ifsl_mini
extends: base/mini_meta.yaml
method: {name: ifsl}
stages:
  meta: {optimizer: adamw, lr: 1e-3, sampler: {queries: 5}}
