# Figure A8, with a dictionary that trains on held-out images:  fsl sweep castle_figure_a8_held_out
recipe: castle_held_out_mini
overrides: {stages.pretrain.skip_if_loaded: true, evaluate.shots: 1, stages.meta.sampler.shots: 1}
grid: {method.synthesizer.size: [0, 1, 16, 64, 128, 256]}
