# The base session, as in most class-incremental papers: a cosine classifier, and the last weights.
stages:
  pretrain:
    method: {name: cosine_pretraining, scale: 16}
    lr: 0.1
    sampler: {size: 128}
