# CASTLE, after the pre-training of best_mini.
extends: [../mini_imagenet/castle_mini.yaml, best_pretraining.yaml]
