# CASTLE's Figure A9, synthesized against many-shot classifiers:  fsl sweep castle_figure_a9
# For a CPU: the backbone is frozen, and backbone.weights=FILE stands in for its pre-training.
extends: castle_figure_a9_full.yaml
overrides: {stages.pretrain.skip_if_loaded: true, stages.meta.steps: 1000, stages.meta.freeze: backbone}
