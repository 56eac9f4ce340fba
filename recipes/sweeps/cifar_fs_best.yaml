# Our best method and its rivals on CIFAR-FS, with one Conv-4's weights:  fsl sweep cifar_fs_best
variants:
  - {name: best, recipe: best_cifar_fs}
  - {name: centred_cosine, recipe: best_cifar_fs, overrides: {method: centred_cosine}}
  - name: castle
    recipe: base/castle_on_best_cifar_fs
    grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
