# CASTLE's Table 4, few-shot accuracy on miniImageNet:  fsl sweep castle_table4
overrides: {evaluate.ways: 5, evaluate.metrics: u_to_u, stages.meta.select.metric: u_to_u}
variants:
  - {name: castle, recipe: castle_mini}
  - {name: protonet, recipe: protonet_mini}
  - {name: feat, recipe: feat_mini}
  - {name: metaoptnet, recipe: metaoptnet_mini}
grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
