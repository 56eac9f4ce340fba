# APL on the standard Omniglot benchmark:  fsl run recipes/apl_omniglot.yaml
extends: base/omniglot_rotated.yaml
backbone: {last_relu: false}
method: {name: apl, arrivals: 16}
stages:
  pretrain: {steps: 15000, method: cosine_pretraining, optimizer: muon, lr: 0.01, weight_decay: 0.1}
  meta: {steps: 3000, freeze: backbone, clip: 1, sampler: {ways: 20, queries: 6}}
