# What CASTLE's dictionary adds, on validation classes:  fsl sweep castle_dictionary
# For a CPU: the backbone is frozen, and backbone.weights=FILE stands in for its pre-training.
extends: castle_dictionary_full.yaml
overrides: {stages.pretrain.skip_if_loaded: true, stages.meta.steps: 1000, stages.meta.freeze: backbone}
