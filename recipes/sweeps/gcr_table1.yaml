# GCR's Table 1, few-shot accuracy on Omniglot:  fsl sweep gcr_table1
overrides: {evaluate.metrics: u_to_u, evaluate.evaluations: episodic}
variants:
  - {name: protonet, recipe: protonet_omniglot}
  - name: gcr
    recipe: gcr_omniglot
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  # What most of the next rows start from, with no meta-training.
  - name: pretraining
    recipe: &pretrained base/omniglot_rotated_pretrained
    overrides: {method: cosine_pretraining, stages.meta.steps: 0}
  - name: matchingnet
    recipe: *pretrained
    overrides:
      method: {name: matchingnet, seen_images: 1}
      stages.meta: {steps: 1000, sampler: {ways: 60, queries: 2}, select: {every: 500}}
  - name: maml
    recipe: base/omniglot_rotated
    overrides:
      method: {name: maml, inner_steps: 3, test_steps: 10}
      stages.pretrain.steps: 6000  # with a linear head: it failed on a cosine one's short features
      stages.meta: {steps: 250, lr: 1e-4, sampler: {tasks: 2}, select: {every: 125, tasks: 100}}
      evaluate.tasks: 200
  - name: relationnet
    recipe: base/omniglot_rotated_maps
    overrides:
      method: {name: relationnet, seen_images: 1, loss: cross_entropy}
      stages.meta: {steps: 3000, lr: 2e-3, sampler: {ways: 12, queries: 4}}
      evaluate: {tasks: 600, calibration_tasks: 0}
    grid: *each_shot
  - {name: apl, recipe: apl_omniglot}
  - {name: map_dlm, recipe: map_dlm_omniglot}
  - {name: mmn, recipe: mmn_omniglot}
  - {name: metagan, recipe: metagan_omniglot}
  # The paper quotes neither of these on Omniglot.
  - {name: meta_lstm, recipe: meta_lstm_omniglot}
  - {name: leo, recipe: leo_omniglot}
