# CASTLE's Table 3, tieredImageNet with 351 + 160 classes:  fsl sweep castle_table3
extends: castle_table1.yaml
overrides:
  dataset: {name: tiered_imagenet}
  stages.pretrain: {steps: 100000, select: {every: 1600}}
  evaluate.ways: 160
