# Our best method and its rivals on miniImageNet, with one ResNet-12's weights:  fsl sweep mini_best
overrides: {evaluate.ways: 5}
variants:
  - {name: best, recipe: best_mini}
  - {name: centred_cosine, recipe: best_mini, overrides: {method: centred_cosine}}
  - name: castle
    recipe: base/castle_on_best_mini
    grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
