# CASTLE on the demo data, with no download:  fsl run quickstart
dataset: {name: demo}
backbone: {name: conv4}
method: {name: castle}
stages:
  pretrain:
    steps: 500
    lr: 0.1
    sampler: {size: 64}
    augment: &distort {rotate: 10, zoom: 0.1, shift: 0.08}
    select: {every: 250, tasks: 200}
  meta:
    steps: 250
    lr: 0.05
    augment: *distort
    sampler: {ways: 12, shots: [1, 5], seen_queries: 116}  # 152 images a step, on average
    select: {every: 125, tasks: 200}
evaluate: {ways: [5, 10, 20], shots: [1, 5], tasks: 2000}
