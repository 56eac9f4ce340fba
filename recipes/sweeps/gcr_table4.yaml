# GCR's Table 4, classes that are added after training:  fsl sweep gcr_table4
# The settings and biases are those that were chosen for gcr_table3.
overrides: {stages.pretrain.seed: 0, evaluate: {draws: 1, calibration_tasks: 10}, tuning_trials: 8}
seeds: [0, 1, 2]
variants:
  - name: gcr
    recipe: gcr_last_block_mini
    overrides: {evaluate.evaluations: [episodic, {name: all_classes, bias: 1.26}, later_classes]}
  - name: protonet
    recipe: base/mini_joint_last_block
    overrides:
      method: {name: protonet, seen_images: null, temperature: 6.55}
      stages.meta.lr: 0.000366
      evaluate.evaluations: [episodic, {name: all_classes, bias: 2.45}, later_classes]
