# GCR on Omniglot:  fsl run gcr_omniglot
extends: base/omniglot_joint.yaml
method: {name: gcr}
stages:
  hallucinator: {steps: 300, optimizer: adamw, lr: 1e-4, sampler: {ways: 60}}
  meta: {lr_scale: {registrar: 30}}  # it starts untrained, and has few steps
