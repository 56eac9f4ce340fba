# CASTLE's Tables A8 to A15 and Figure 4, with 10 and 15 unseen classes:  fsl sweep castle_tables_a8_to_a15
# Its models are those of Table 1, so with the same --stages it trains none.
extends: castle_table1.yaml
overrides: {evaluate.ways: [10, 15], evaluate.tasks: 2000}
