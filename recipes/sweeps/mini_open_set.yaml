# miniImageNet with queries of 5 unknown classes:  fsl sweep mini_open_set
recipe: centred_cosine_mini
overrides:
  stages.pretrain.skip_if_loaded: true
  evaluate: {evaluations: open_set, ways: 5, tasks: 2000, calibration_tasks: 0}
variants:
  - {name: centred_cosine}
  - {name: protonet, overrides: {method: protonet}}
  - {name: oslo, overrides: {method: oslo}}
