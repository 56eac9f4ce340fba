# CASTLE's Table 1 from scratch with Conv-4, sized for a CPU:  fsl sweep castle_table1_conv4
# All rows share one pre-training. Each has one model, trained on both shot counts.
recipe: castle_conv4_mini
variants:
  - {name: castle}
  - {name: castle_frozen, overrides: {stages.meta.freeze: backbone}}
  - {name: protonet, overrides: {method: protonet, stages.meta.sampler: &episodes {ways: 19, queries: 7}}}
  - {name: mc_protonet, overrides: {method: mc_protonet, stages.meta.sampler: *episodes}}
  - name: dfsl
    overrides: {method: dfsl, stages.pretrain.method: mc_knn}
  - {name: l2ml, overrides: {method: l2ml, stages.meta.sampler: {ways: 64, queries: 2}}}
  - {name: ifsl, overrides: {method: ifsl}}
  - {name: mc_knn, overrides: {method: mc_knn, stages.meta.steps: 0}}
  - {name: centred_cosine, overrides: {method: centred_cosine, stages.meta.steps: 0}}
  - {name: whitened_views, overrides: {method: whitened_views, stages.meta.steps: 0}}
  - name: best  # spends the budget on its cosine pre-training
    recipe: base/mini_conv4_meta
    overrides:
      method: whitened_views
      stages.meta:
        objective: pretrain
        method: cosine_pretraining
        optimizer: muon
        lr: 0.005
        weight_decay: 0.1
        sampler: {name: batches, size: 152}
