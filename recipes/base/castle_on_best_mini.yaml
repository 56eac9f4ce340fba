# CASTLE, after the pre-training of best_mini.
extends: [../castle_mini.yaml, best_pretraining.yaml]
