# A meta-training that a CPU can afford: the backbone's last block, on 100 images of each class.
stages:
  meta: {last_blocks: 1, per_class: 100, steps: 400, schedule: cosine, select: null}
