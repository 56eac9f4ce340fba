# The methods that keep a ResNet-12 frozen, on miniImageNet:  fsl sweep mini_frozen
# On a CPU, add a trained one: backbone.weights=FILE stages.pretrain.steps=0
overrides: {evaluate.ways: 5, backbone.last_relu: true, stages.pretrain.method: mc_knn}
variants:
  - {name: whitened_views, recipe: centred_cosine_mini, overrides: {method: whitened_views}}
  - {name: centred_cosine, recipe: centred_cosine_mini}
  - {name: mc_knn, recipe: mc_knn_mini}
  - name: castle
    recipe: castle_mini
    overrides: {stages.meta.freeze: backbone}
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - {name: dfsl, recipe: dfsl_mini, grid: *each_shot}
  - {name: l2ml, recipe: l2ml_mini, grid: *each_shot}
  - {name: ifsl, recipe: ifsl_mini, grid: *each_shot}
