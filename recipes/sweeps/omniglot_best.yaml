# Our best method and its rivals on Omniglot, with one Conv-4's weights:  fsl sweep omniglot_best
overrides: {evaluate.ways: 5, evaluate.tasks: 10000}
variants:
  - {name: best, recipe: best_omniglot}
  - {name: centred_cosine, recipe: best_omniglot, overrides: {method: centred_cosine}}
  - name: castle
    recipe: base/castle_on_best_omniglot
    grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
