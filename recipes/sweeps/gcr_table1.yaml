# GCR's Table 1, few-shot accuracy on Omniglot:  fsl sweep gcr_table1
overrides: {evaluate.metrics: u_to_u, evaluate.all_classes: false}
variants:
  - {name: protonet, recipe: protonet_omniglot}
  - name: gcr
    recipe: gcr_omniglot
    grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - name: matchingnet
    recipe: protonet_omniglot
    overrides: {method: {name: matchingnet, seen_images: 5}}
  - name: maml
    recipe: maml_omniglot
    overrides:
      dataset: &rotated {name: omniglot, rotations: true, holdout: [0, 0]}
      stages.pretrain.steps: 6000
      evaluate: {ways: [5, 20], shots: [1, 5], tasks: 300}
  - name: relationnet
    recipe: relationnet_omniglot
    overrides: {dataset: *rotated, stages: {pretrain: {steps: 3000}, meta: {steps: 5000}}}
  - {name: apl, recipe: apl_omniglot}
  - {name: map_dlm, recipe: map_dlm_omniglot}
  - {name: mmn, recipe: mmn_omniglot}
  - {name: metagan, recipe: metagan_omniglot}
  # The paper quotes neither of these on Omniglot.
  - {name: meta_lstm, recipe: meta_lstm_omniglot}
  - {name: leo, recipe: leo_omniglot}
