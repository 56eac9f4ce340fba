# Conv-4 on CIFAR-FS:  fsl sweep cifar_fs
variants:
  - {name: whitened_views, recipe: centred_cosine_cifar_fs, overrides: {method: whitened_views}}
  - name: protonet
    recipe: protonet_cifar_fs
    grid: &each_shot {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - {name: castle, recipe: castle_cifar_fs, grid: *each_shot}
  - {name: centred_cosine, recipe: centred_cosine_cifar_fs}
  - {name: dfsl, recipe: dfsl_cifar_fs, grid: *each_shot}
  - {name: gcr, recipe: gcr_cifar_fs, grid: *each_shot}
