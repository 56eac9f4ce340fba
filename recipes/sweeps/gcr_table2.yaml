# GCR's Table 2, few-shot accuracy on miniImageNet with Conv-4:  fsl sweep gcr_table2
overrides: {evaluate.evaluations: episodic}
variants:
  - {name: gcr, recipe: gcr_mini}
  - name: gcr_1_shot
    recipe: gcr_mini
    overrides: {evaluate.shots: 1, stages.meta.sampler: {shots: 1, ways: 30}}
  - name: protonet
    recipe: matchingnet_mini
    overrides: {method: {name: protonet, temperature: 1}, evaluate.metrics: u_to_u, stages.meta.sampler.ways: 20}
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - {name: matchingnet, recipe: matchingnet_mini, grid: *each_shot}
  - {name: maml, recipe: maml_mini, grid: *each_shot}
  - {name: relationnet, recipe: relationnet_mini, grid: *each_shot}
  - {name: meta_lstm, recipe: meta_lstm_mini, grid: *each_shot}
  - {name: map_dlm, recipe: map_dlm_mini}
  - {name: mmn, recipe: mmn_mini}
  - {name: metagan, recipe: metagan_mini, grid: *each_shot}
  # For a CPU, with the budget of GCR's rows on the results page.
  - name: protonet_last_block
    recipe: base/mini_conv4_last_block
    overrides: {method: {name: protonet, temperature: 1}}
    grid: *each_shot
  - name: matchingnet_last_block
    recipe: base/mini_conv4_last_block
    overrides: {method: matchingnet}
    grid: *each_shot
