# GCR's Table 4, classes that are added after training:  fsl sweep gcr_table4
overrides:
  stages.pretrain.seed: 0
  evaluate: {evaluations: [episodic, all_classes, later_classes], calibration_tasks: 10}
seeds: [0, 1, 2]
variants:
  - {name: gcr, recipe: gcr_last_block_mini}
  - {name: protonet, recipe: base/mini_joint_last_block, overrides: {method: {name: protonet, seen_images: null}}}
