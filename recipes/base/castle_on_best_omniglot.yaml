# CASTLE, after the pre-training of best_omniglot.
extends: [../omniglot/castle_omniglot.yaml, best_pretraining.yaml]
stages:
  pretrain: {method: {scale: 16}}
