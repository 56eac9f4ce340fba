# GCR's own rows of its Table 2, on a GPU:  fsl sweep gcr_table2_full
recipe: gcr_mini
overrides: {evaluate.evaluations: episodic}
variants:
  - {name: gcr}
  - {name: gcr_1_shot, overrides: {evaluate.shots: 1, stages.meta.sampler: {shots: 1, ways: 30}}}
