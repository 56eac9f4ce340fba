# GCR's Figure 3, sample synthesis (S1, S2) and registration (R):  fsl sweep gcr_figure3
extends: gcr_figure3_full.yaml
recipe: gcr_last_block_mini
overrides: {stages.pretrain.seed: 0, evaluate: {draws: 1, calibration_tasks: 10}}
seeds: [0, 1, 2]
