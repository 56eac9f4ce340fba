# FEAT on miniImageNet:  fsl run feat_mini
extends: base/mini_meta.yaml
method: {name: feat, auxiliary_weight: 0.01}
stages:
  meta: {steps: 20000, lr: 2e-4, lr_scale: {attention: 10, norm: 10}, schedule: {every: 4000}}
