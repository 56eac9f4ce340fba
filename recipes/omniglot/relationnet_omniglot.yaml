# RelationNet on Omniglot:  fsl run relationnet_omniglot
extends: base/omniglot_meta.yaml
backbone: {pools: 3}
method: {name: relationnet}
stages:
  pretrain: {steps: 1000}
  meta: {steps: 1500, optimizer: adamw, lr: 2e-3, sampler: {ways: 12, queries: 4}}
# Each seen class would cost a pass of the relation module for every image.
evaluate: {metrics: u_to_u, tasks: 600}
dataset: {holdout: [0, 0]}
