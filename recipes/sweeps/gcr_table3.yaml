# GCR's Table 3, all classes of miniImageNet at once:  fsl sweep gcr_table3
variants:
  - {name: protonet, recipe: protonet_joint_mini}
  - {name: gcr, recipe: gcr_mini}
  - {name: matchingnet, recipe: matchingnet_joint_mini}
  - {name: relationnet, recipe: relationnet_joint_mini}
