# GCR's Table 3, all 80 base and 20 novel classes of miniImageNet at once, on a GPU:  fsl sweep gcr_table3_full
overrides: {dataset: {name: mini_imagenet, train_on_val: true}}
variants:
  - {name: protonet, recipe: protonet_joint_mini}
  - {name: gcr, recipe: gcr_mini}
  - {name: matchingnet, recipe: matchingnet_joint_mini}
  - {name: relationnet, recipe: relationnet_joint_mini}
