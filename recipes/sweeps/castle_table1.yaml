# CASTLE's Table 1, miniImageNet with 64 + 5 classes:  fsl sweep castle_table1
# On a CPU, add backbone.weights=FILE, which stands in for the pre-training.
# docs/results/mini-imagenet.md has the searches that chose the settings.
overrides: {evaluate.ways: 5, stages.pretrain.seed: 0, stages.pretrain.skip_if_loaded: true}
seeds: [0, 1, 2]
variants:
  # These all take 88 images a step, so at 5 shots they draw fewer classes.
  - name: castle_last_block
    recipe: castle_last_block_mini
    overrides: {tuning_trials: 8}
    grid: &one {"evaluate.shots, stages.meta.sampler.shots": 1}
  - {name: castle_last_block, recipe: base/castle_last_block_5_shots, overrides: {tuning_trials: 8}, grid: &five_at_test {evaluate.shots: 5}}
  - name: acastle_last_block
    recipe: castle_last_block_mini
    overrides: &acastle  # the searches of both shot counts chose these
      method: {name: acastle, classifiers: 16, novel_share: 0.0763}
      stages.meta: {lr: 0.0955, lr_scale: {backbone: 0.00995, synthesizer: 0.545}}
      tuning_trials: 8
    grid: *one
  - {name: acastle_last_block, recipe: base/castle_last_block_5_shots, overrides: *acastle, grid: *five_at_test}
  - name: protonet_last_block
    recipe: base/last_block_mini
    overrides: {method: {name: protonet, temperature: 97.2}, stages.meta: {lr: 0.0214, lr_scale: {backbone: 0.138}}, tuning_trials: 8}
    grid: *one
  - name: protonet_last_block
    recipe: base/last_block_5_shots
    overrides: {method: {name: protonet, temperature: 16.5}, stages.meta: {lr: 0.117, lr_scale: {backbone: 0.0298}}, tuning_trials: 8}
    grid: *five_at_test
  - name: mc_protonet_last_block
    recipe: base/last_block_mini
    overrides: {method: {name: mc_protonet, temperature: 97.2}, stages.meta: {lr: 0.0214, lr_scale: {backbone: 0.138}}, tuning_trials: 8}
    grid: *one
  - name: mc_protonet_last_block
    recipe: base/last_block_5_shots
    overrides: {method: {name: mc_protonet, temperature: 10.6}, stages.meta: {lr: 0.0328, lr_scale: {backbone: 0.0178}}, tuning_trials: 8}
    grid: *five_at_test
  # These have 1,000 steps on frozen features.
  - name: castle_frozen
    recipe: castle_mini
    overrides: &tuned
      stages.meta: &frozen {freeze: backbone, steps: 1000, schedule: cosine, select: null}
      stages.meta.lr: 0.269
      stages.meta.lr_scale.synthesizer: 0.0103
      method.novel_share: 0.465
      tuning_trials: 8
    grid: *one
  - name: castle_frozen
    recipe: castle_mini
    overrides: {<<: *tuned, stages.meta.lr: 0.28, stages.meta.lr_scale.synthesizer: 0.317, method.novel_share: 0.0893}
    grid: &five {"evaluate.shots, stages.meta.sampler.shots": 5}
  # On the shared backbone. The paper's DFSL′ has a cosine pre-training of its own, as dfsl_mini does.
  - name: dfsl
    recipe: dfsl_mini
    overrides: &dfsl {stages.pretrain.method: mc_knn, backbone.last_relu: true, stages.meta: *frozen, stages.meta.lr: 0.00867, tuning_trials: 8}
    grid: *one
  - {name: dfsl, recipe: dfsl_mini, overrides: {<<: *dfsl, stages.meta.lr: 0.1}, grid: *five}
  - name: l2ml
    recipe: l2ml_mini
    overrides:
      <<: &short {stages.meta: {steps: 1000, schedule: cosine, select: null}, tuning_trials: 8}
      stages.meta.lr: 2.77e-5
      method.classification_weight: 95.3
    grid: *one
  - {name: l2ml, recipe: l2ml_mini, overrides: *short, grid: *five}
  - {name: ifsl, recipe: ifsl_mini, overrides: {<<: *short, stages.meta.lr: 3.66e-4}, grid: *one}
  - {name: ifsl, recipe: ifsl_mini, overrides: {<<: *short, stages.meta.lr: 1.11e-5}, grid: *five}
  # These train nothing more.
  - name: whitened_views
    recipe: centred_cosine_mini
    overrides: {method: {name: whitened_views, centring: 0.599, shrinkage: 0.749, prior: 7.56, boost: 1.14}, tuning_trials: 8}
  - {name: centred_cosine, recipe: centred_cosine_mini, overrides: {method: {centring: 0.327, power: 0.979}, tuning_trials: 8}}
  - {name: mc_knn, recipe: mc_knn_mini}
  # These train the whole backbone.
  - {name: best, recipe: best_mini, overrides: {stages.pretrain.skip_if_loaded: false}, needs_gpu: true}
  - {name: castle, recipe: castle_mini, grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}, needs_gpu: true}
  - {name: protonet, recipe: protonet_mini, grid: *each_shot, needs_gpu: true}
  - {name: mc_protonet, recipe: mc_protonet_mini, grid: *each_shot, needs_gpu: true}
