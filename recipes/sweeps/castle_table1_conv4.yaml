# CASTLE's Table 1 from scratch with Conv-4, sized for a CPU:  fsl sweep castle_table1_conv4
# All rows and seeds share one pre-training. Each has one model, trained on both shot counts.
recipe: castle_conv4_mini
overrides: {stages.pretrain.seed: 0}
seeds: [0, 1, 2]
variants:
  - {name: castle}
  - {name: castle_frozen, overrides: {stages.meta.freeze: backbone}}
  - name: protonet
    recipe: &rival base/mini_conv4_meta
    overrides: {method: protonet, stages.meta.sampler: &episodes {ways: 19, shots: [1, 5], queries: 7}}
  - {name: mc_protonet, recipe: *rival, overrides: {method: mc_protonet, stages.meta.sampler: *episodes}}
  - name: dfsl
    recipe: *rival
    overrides: {method: dfsl, stages.pretrain.method: mc_knn, stages.meta: {optimizer: sgd, lr: 0.1, sampler: {shots: [1, 5]}}}
  - {name: l2ml, recipe: *rival, overrides: {method: l2ml, stages.meta.sampler: {ways: 64, shots: [1, 5], queries: 2}}}
  - {name: ifsl, recipe: *rival, overrides: {method: ifsl, stages.meta.sampler.shots: [1, 5]}}
  - {name: mc_knn, recipe: &untrained base/mini_conv4_pretrained, overrides: {method: mc_knn}}
  - {name: centred_cosine, recipe: *untrained, overrides: {method: centred_cosine}}
  - {name: whitened_views, recipe: *untrained, overrides: {method: whitened_views}}
  - name: best  # spends the budget on its cosine pre-training
    recipe: *rival
    overrides:
      method: whitened_views
      stages.meta:
        objective: pretrain
        method: cosine_pretraining
        optimizer: muon
        lr: 0.005
        weight_decay: 0.1
        sampler: {name: batches, size: 152}
