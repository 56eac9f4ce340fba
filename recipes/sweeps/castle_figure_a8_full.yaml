# CASTLE's Figure A8, the size of the dictionary, on a GPU:  fsl sweep castle_figure_a8_full
recipe: castle_mini
overrides: {evaluate.ways: 5, evaluate.shots: 1, stages.meta.sampler.shots: 1}
grid: {method.synthesizer.size: [0, 64, 128, 256]}
