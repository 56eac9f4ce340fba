# A LoRA on the last blocks of DINOv2-small, at a size for a CPU. Extend it with your data.
backbone:
  name: facebook/dinov2-small
  lora: {rank: 8, targets: [blocks.9, blocks.10, blocks.11]}
preprocess: {size: 112}  # a quarter of the work of its own 224
method: {name: whitened_means}
stages:
  pretrain:
    method: {name: cosine_pretraining, scale: 16}
    steps: 50
    sampler: {size: 16}
    last_blocks: 3  # so that the nine before them run once for each photo
    optimizer: adamw
    lr: 1e-3
    lr_scale: {classifier: 30}  # it starts at random
    warmup: 5
