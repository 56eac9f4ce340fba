# CASTLE's Figure A8, the size of the dictionary:  fsl sweep castle_figure_a8
# For a CPU: the backbone is frozen, and backbone.weights=FILE stands in for its pre-training.
extends: castle_figure_a8_full.yaml
overrides: {stages.pretrain.skip_if_loaded: true, stages.meta.steps: 1000, stages.meta.freeze: backbone}
