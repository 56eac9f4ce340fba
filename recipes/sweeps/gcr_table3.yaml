# GCR's Table 3, all 80 base and 20 novel classes of miniImageNet at once:  fsl sweep gcr_table3
recipe: base/mini_joint_last_block
overrides: {dataset: {name: mini_imagenet, train_on_val: true}, stages.pretrain.seed: 0, evaluate.calibration_tasks: 10}
seeds: [0, 1, 2]
variants:
  - {name: gcr, recipe: gcr_last_block_mini}
  - {name: protonet, overrides: {method: {name: protonet, seen_images: null}}}
  - {name: matchingnet, overrides: {method: {name: matchingnet, seen_images: null}}}
  - {name: relationnet, overrides: {method: {name: relationnet, seen_images: null}}}
