# GCR on Omniglot:  fsl run recipes/gcr_omniglot.yaml
extends: base/omniglot_joint.yaml
method: {name: gcr}
stages:
  hallucinator: {steps: 300, optimizer: adam, lr: 1e-4, sampler: {ways: 60}}
