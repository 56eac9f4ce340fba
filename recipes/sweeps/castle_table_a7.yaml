# CASTLE's Table A7, the number of classifiers in a step:  fsl sweep castle_table_a7
# For a CPU: the backbone is frozen, and backbone.weights=FILE stands in for its pre-training.
extends: castle_table_a7_full.yaml
overrides: {stages.pretrain.skip_if_loaded: true, stages.meta.steps: 1000, stages.meta.freeze: backbone}
