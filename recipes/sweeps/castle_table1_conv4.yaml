# CASTLE's Table 1 from scratch with Conv-4, sized for a CPU:  fsl sweep castle_table1_conv4
# All rows and seeds share one pre-training. Each has one model, trained on both shot counts.
# Their settings are the winners of `fsl tune --metric hm,hm_calibrated`.
recipe: castle_conv4_mini
overrides: {stages.pretrain.seed: 0, tuning_trials: 8}
seeds: [0, 1, 2]
variants:
  - {name: castle}
  - {name: castle_frozen, overrides: {stages.meta.freeze: backbone}}
  - name: protonet
    recipe: &rival base/mini_conv4_meta
    overrides:
      method: {name: protonet, temperature: 33}
      stages.meta: &episodes {lr: 0.00481, sampler: {ways: 19, shots: [1, 5], queries: 7}}
  - {name: mc_protonet, recipe: *rival, overrides: {method: {name: mc_protonet, temperature: 33}, stages.meta: *episodes}}
  - name: dfsl
    recipe: *rival
    overrides: {method: dfsl, stages.pretrain.method: mc_knn, stages.meta: {optimizer: sgd, lr: 0.906, sampler: {shots: [1, 5]}}}
  - name: l2ml
    recipe: *rival
    overrides:
      method: {name: l2ml, classification_weight: 2.54}
      stages.meta: {lr: 0.000132, sampler: {ways: 64, shots: [1, 5], queries: 2}}
  - {name: ifsl, recipe: *rival, overrides: {method: ifsl, stages.meta: {lr: 0.00188, sampler: {shots: [1, 5]}}}}
  - {name: mc_knn, recipe: &untrained base/mini_conv4_pretrained, overrides: {method: mc_knn, tuning_trials: 0}}  # has no settings
  - {name: centred_cosine, recipe: *untrained, overrides: {method: centred_cosine}}
  - name: whitened_views
    recipe: *untrained
    overrides: {method: {name: whitened_views, centring: 0.827, shrinkage: 0.68, prior: 21.5, boost: 1.28}}
  - name: best  # spends the budget on its cosine pre-training
    recipe: *rival
    overrides:
      method: {name: whitened_views, centring: 0.129, shrinkage: 0.902, prior: 3.17, boost: 1.18}
      stages.meta:
        objective: pretrain
        method: cosine_pretraining
        optimizer: muon
        lr: 0.005
        weight_decay: 0.1
        sampler: {name: batches, size: 152}
