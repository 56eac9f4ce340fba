# CASTLE's Table 2, miniImageNet with 64 + 20 classes:  fsl sweep castle_table2
extends: castle_table1.yaml
overrides: {evaluate.ways: 20}
