# mAP-DLM on the standard Omniglot benchmark:  fsl run recipes/map_dlm_omniglot.yaml
extends: base/omniglot_rotated.yaml
method: {name: map_dlm}
stages:
  meta: {steps: 9000}
