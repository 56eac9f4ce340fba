# LEO on the standard Omniglot benchmark:  fsl run recipes/leo_omniglot.yaml
extends: base/omniglot_rotated.yaml
backbone: {last_relu: false}
method: {name: leo, dropout: 0.05}
stages:
  pretrain: {steps: 15000, method: cosine_pretraining, optimizer: muon, lr: 0.01, weight_decay: 0.1}
  meta: {steps: 10000, freeze: backbone, augment: null, clip: 0.1, sampler: {ways: 10}}
