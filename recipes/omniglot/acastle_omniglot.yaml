# aCASTLE on Omniglot:  fsl run acastle_omniglot
extends: base/omniglot_meta.yaml
# Attention among 1,028 seen weights is paid for each classifier and each test task.
method: {name: acastle, classifiers: 2}
stages:
  meta: {sampler: {ways: 8, queries: 1, seen_queries: 112}}
evaluate: {ways: 5, tasks: 600, calibration_tasks: 300}
