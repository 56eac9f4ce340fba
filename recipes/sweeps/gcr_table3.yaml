# GCR's Table 3, all 80 base and 20 novel classes of miniImageNet at once:  fsl sweep gcr_table3
# Each row's settings are the winners of `fsl tune`, and its bias is that of the winning trial.
recipe: base/mini_joint_last_block
overrides:
  dataset: {name: mini_imagenet, train_on_val: true}
  stages.pretrain.seed: 0
  evaluate: {draws: 1, calibration_tasks: 10}
  tuning_trials: 8
seeds: [0, 1, 2]
variants:
  - name: gcr
    recipe: gcr_last_block_mini
    overrides: {evaluate.evaluations: [episodic, {name: all_classes, bias: 1.26}]}
  - name: protonet
    overrides:
      method: {name: protonet, seen_images: null, temperature: 6.55}
      stages.meta.lr: 0.000366
      evaluate.evaluations: [episodic, {name: all_classes, bias: 2.45}]
  - name: matchingnet
    overrides:
      method: {name: matchingnet, seen_images: null}
      stages.meta.lr: 0.0633
      evaluate.evaluations: [episodic, {name: all_classes, bias: 3.70}]
  - name: relationnet
    overrides:
      method: {name: relationnet, seen_images: null, loss: cross_entropy}
      stages.meta.lr: 0.00481
      evaluate.evaluations: [episodic, {name: all_classes, bias: 3.47}]
