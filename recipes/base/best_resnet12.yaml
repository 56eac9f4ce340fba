method: {name: whitened_views}
stages:
  pretrain:
    method: {name: transfer_pretraining}
    warmup: 200
    augment: {size: 64, min_area: 0.35, pad: 0}
    select: null
