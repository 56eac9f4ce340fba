# CASTLE's Table A6, averaging shots before or after synthesis:  fsl sweep castle_table_a6
# For a CPU: the backbone is frozen, and backbone.weights=FILE stands in for its pre-training.
extends: castle_table_a6_full.yaml
overrides: {stages.pretrain.skip_if_loaded: true, stages.meta.steps: 1000, stages.meta.freeze: backbone}
