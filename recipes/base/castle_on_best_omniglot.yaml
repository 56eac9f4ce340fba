# CASTLE's meta-training, after the pre-training of best_omniglot.
extends: [../best_omniglot.yaml, ../castle_omniglot.yaml]
stages:
  pretrain: {lr: 0.01, weight_decay: 0.1}  # best_omniglot's, which castle_omniglot replaced
