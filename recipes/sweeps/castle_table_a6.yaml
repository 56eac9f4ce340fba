# CASTLE's Table A6, averaging shots before or after synthesis:  fsl sweep castle_table_a6
recipe: castle_mini
overrides: {evaluate.ways: 5, evaluate.shots: 5, stages.meta.sampler.shots: 5}
grid: {method.synthesizer.average: [pre, post]}
