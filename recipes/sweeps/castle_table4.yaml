# CASTLE's Table 4, few-shot accuracy on miniImageNet:  fsl sweep castle_table4
overrides: {evaluate.ways: 5, evaluate.metrics: u_to_u, stages.meta.select.metric: u_to_u, stages.pretrain.seed: 0, stages.pretrain.skip_if_loaded: true}
seeds: [0, 1, 2]
variants:
  - name: castle
    recipe: castle_mini
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
    needs_gpu: true
  - {name: protonet, recipe: protonet_mini, grid: *each_shot, needs_gpu: true}
  - {name: feat, recipe: feat_mini, grid: *each_shot, needs_gpu: true}
  - {name: metaoptnet, recipe: metaoptnet_mini, grid: *each_shot, needs_gpu: true}
  - {name: prototypes, recipe: protonet_mini, overrides: {stages.meta.steps: 0}}  # LEO's features
  - {name: leo, recipe: leo_mini, overrides: {tuning_trials: 8}, grid: *each_shot}
  # These keep their last weights, so the first two are the models of Table 1.
  - {name: castle_last_block, recipe: castle_last_block_mini, overrides: &last {stages.meta.select: null, tuning_trials: 8}, grid: &one {"evaluate.shots, stages.meta.sampler.shots": 1}}
  - {name: castle_last_block, recipe: base/castle_last_block_5_shots, overrides: *last, grid: &five {evaluate.shots: 5}}
  - name: protonet_last_block
    recipe: base/last_block_mini
    overrides: {<<: *last, method: {name: protonet, temperature: 97.2}, stages.meta: {lr: 0.0214, lr_scale: {backbone: 0.138}}}
    grid: *one
  - name: protonet_last_block
    recipe: base/last_block_5_shots
    overrides: {<<: *last, method: {name: protonet, temperature: 16.5}, stages.meta: {lr: 0.117, lr_scale: {backbone: 0.0298}}}
    grid: *five
  - name: feat_last_block
    recipe: base/last_block_mini
    overrides: {<<: *last, method: {name: feat, auxiliary_weight: 0.01}, stages.meta: {lr: 0.01, lr_scale: {backbone: 0.1, attention: 1}}}
    grid: *one
  - name: feat_last_block
    recipe: base/last_block_5_shots
    overrides:
      <<: *last
      method: {name: feat, auxiliary_weight: 0.01, temperature: 65}
      stages.meta: {lr: 0.014, lr_scale: {backbone: 0.00385, attention: 0.04}}
    grid: *five
