# Transductive methods on miniImageNet, with even classes:  fsl sweep mini_transductive
recipe: centred_cosine_mini
overrides:
  stages.pretrain.skip_if_loaded: true
  evaluate: {ways: 5, tasks: 2000, metrics: u_to_u, calibration_tasks: 0}
variants:
  - {name: centred_cosine}
  - {name: finetune, overrides: {method: finetune}}
  - {name: bd_cspn, overrides: {method: bd_cspn}}
  - {name: laplacian_shot, overrides: {method: laplacian_shot}}
  - {name: tim, overrides: {method: tim}}
  - {name: alpha_tim, overrides: {method: alpha_tim}}
  - {name: pt_map, overrides: {method: pt_map}}
  - {name: oslo, overrides: {method: oslo}}
