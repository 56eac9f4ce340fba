# CASTLE's Table 1, miniImageNet with 64 + 5 classes:  fsl sweep castle_table1
overrides: {evaluate.ways: 5}
variants:
  - {name: best, recipe: best_mini}
  - {name: whitened_views, recipe: centred_cosine_mini, overrides: {method: whitened_views}}
  - {name: centred_cosine, recipe: centred_cosine_mini}
  - name: castle
    recipe: castle_mini
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  # The *_last_block rows all take 88 images a step, so at 5 shots they draw fewer classes.
  - {name: castle_last_block, recipe: castle_last_block_mini, grid: &one {"evaluate.shots, stages.meta.sampler.shots": 1}}
  - {name: castle_last_block, recipe: base/castle_last_block_5_shots, grid: &five {evaluate.shots: 5}}
  - {name: acastle_last_block, recipe: castle_last_block_mini, overrides: &acastle {method: {name: acastle, classifiers: 16}}, grid: *one}
  - {name: acastle_last_block, recipe: base/castle_last_block_5_shots, overrides: *acastle, grid: *five}
  - {name: protonet_last_block, recipe: base/last_block_mini, overrides: {method: protonet}, grid: *one}
  - {name: protonet_last_block, recipe: base/last_block_5_shots, overrides: {method: protonet}, grid: *five}
  - {name: mc_protonet_last_block, recipe: base/last_block_mini, overrides: {method: mc_protonet}, grid: *one}
  - {name: mc_protonet_last_block, recipe: base/last_block_5_shots, overrides: {method: mc_protonet}, grid: *five}
  - name: castle_frozen
    recipe: castle_mini
    overrides: {stages.meta.freeze: backbone}
    grid: *each_shot
  - {name: mc_knn, recipe: mc_knn_mini}
  - {name: protonet, recipe: protonet_mini, grid: *each_shot}
  - {name: mc_protonet, recipe: mc_protonet_mini, grid: *each_shot}
  - name: dfsl
    recipe: dfsl_mini
    # The paper's DFSL′ starts from the same pre-training as the others.
    overrides: {stages.pretrain.method: mc_knn, backbone.last_relu: true}
    grid: *each_shot
  - {name: l2ml, recipe: l2ml_mini, grid: *each_shot}
  - {name: ifsl, recipe: ifsl_mini, grid: *each_shot}
