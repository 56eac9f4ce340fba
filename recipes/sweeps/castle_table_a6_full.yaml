# CASTLE's Table A6, averaging shots before or after synthesis, on a GPU:  fsl sweep castle_table_a6_full
recipe: castle_mini
overrides: {evaluate.ways: 5, evaluate.shots: 5, stages.meta.sampler.shots: 5}
grid: {method.synthesizer.average: [pre, post]}
