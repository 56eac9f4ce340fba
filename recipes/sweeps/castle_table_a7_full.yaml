# CASTLE's Table A7, the number of classifiers in a step, on a GPU:  fsl sweep castle_table_a7_full
recipe: castle_mini
overrides: {evaluate.ways: 5, evaluate.shots: 1, stages.meta.sampler.shots: 1}
grid: {method.classifiers: [1, 64, 128, 256, 512]}
