# GCR on miniImageNet:  fsl run gcr_mini
extends: base/mini_joint.yaml
method: {name: gcr, reduction: sum}
stages:
  hallucinator: {steps: 2000, optimizer: adamw, lr: 1e-4}
