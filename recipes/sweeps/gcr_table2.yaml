# GCR's Table 2, few-shot accuracy on miniImageNet with Conv-4:  fsl sweep gcr_table2
overrides: {evaluate.evaluations: episodic}
seeds: [0, 1, 2]
variants:
  # For a CPU: as many episodes each, on the last block, after one shared pre-training.
  # Their settings are the winners of `fsl tune --metric u_to_u`.
  - name: gcr
    recipe: gcr_last_block_mini
    overrides: &shared {stages.pretrain.seed: 0, evaluate.calibration_tasks: 10, tuning_trials: 8}
  - name: gcr_1_shot
    recipe: gcr_last_block_mini
    overrides: &one_shot {<<: *shared, evaluate.shots: 1, stages.meta.sampler: {shots: 1, ways: 30}}
  - name: gcr_1_shot_after_protonet
    recipe: gcr_last_block_mini
    overrides: {<<: *one_shot, stages.protonet.steps: 500}
  - name: protonet_last_block
    recipe: base/mini_conv4_last_block
    overrides: {<<: *shared, method: {name: protonet, temperature: 33}, stages.meta.lr: 0.00481}
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - name: matchingnet_last_block
    recipe: base/mini_conv4_last_block
    overrides: {<<: *shared, method: matchingnet, stages.meta.lr: 0.00188}
    grid: {"evaluate.shots, stages.meta.sampler.shots": 1}
  - name: matchingnet_last_block
    recipe: base/mini_conv4_last_block
    overrides: {<<: *shared, method: matchingnet}
    grid: {"evaluate.shots, stages.meta.sampler.shots": 5}
  # With their papers' budgets.
  - name: protonet
    recipe: matchingnet_mini
    overrides: {method: {name: protonet, temperature: 1}, evaluate.metrics: u_to_u, stages.meta.sampler.ways: 20}
    grid: *each_shot
    needs_gpu: true
  - {name: matchingnet, recipe: matchingnet_mini, grid: *each_shot, needs_gpu: true}
  - {name: maml, recipe: maml_mini, grid: *each_shot, needs_gpu: true}
  - {name: relationnet, recipe: relationnet_mini, grid: *each_shot, needs_gpu: true}
  - {name: meta_lstm, recipe: meta_lstm_mini, grid: *each_shot, needs_gpu: true}
  - {name: map_dlm, recipe: map_dlm_mini, needs_gpu: true}
  - {name: mmn, recipe: mmn_mini, needs_gpu: true}
  - {name: metagan, recipe: metagan_mini, grid: *each_shot, needs_gpu: true}
