# CASTLE's Figure A9, synthesized against many-shot classifiers, on a GPU:  fsl sweep castle_figure_a9_full
overrides: {evaluate.ways: 5, evaluate.evaluations: [episodic, {name: seen_from_shots, tasks: 100}]}
variants:
  - {name: castle, recipe: castle_mini}
  - name: castle_few_shot_loss
    recipe: castle_mini
    overrides:
      method.unified: false
      stages.meta.sampler: {ways: 5, queries: 15, seen_queries: 0}
      stages.meta.select.metric: u_to_u
  - {name: protonet, recipe: protonet_mini, overrides: {stages.meta.freeze: []}, needs_gpu: true}
  - {name: mc_knn, recipe: mc_knn_mini, overrides: {stages.meta.steps: 0}}
