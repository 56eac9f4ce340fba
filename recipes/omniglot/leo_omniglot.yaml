# LEO on the standard Omniglot benchmark:  fsl run leo_omniglot
extends: base/omniglot_rotated_pretrained.yaml
method: {name: leo, dropout: 0.05}
stages:
  meta: {steps: 16000, freeze: backbone, augment: null, clip: 0.1, sampler: {ways: 10}}
