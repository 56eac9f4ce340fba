# mAP-DLM on the standard Omniglot benchmark:  fsl run map_dlm_omniglot
extends: base/omniglot_rotated.yaml
method: {name: map_dlm}
stages:
  meta: {steps: 9000}
