# CASTLE's Table 5, few-shot accuracy on tieredImageNet:  fsl sweep castle_table5
overrides:
  dataset: {name: tiered_imagenet}
  evaluate: {ways: 5, metrics: u_to_u}
  stages.meta.select.metric: u_to_u
variants:
  - {name: castle, recipe: castle_tiered}
  - name: protonet
    recipe: protonet_mini
    overrides: {stages.pretrain: {steps: 100000, select: {every: 1600}}}
  - {name: relationnet, recipe: relationnet_mini}
  - {name: metaoptnet, recipe: metaoptnet_mini}
  - name: leo
    recipe: leo_mini
    overrides: {stages.pretrain: {steps: 100000, select: {every: 1600}}}
grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
