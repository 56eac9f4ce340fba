# GCR's Table 4, classes that are added after training, on a GPU:  fsl sweep gcr_table4_full
overrides: {evaluate.evaluations: [episodic, all_classes, later_classes]}
variants:
  - {name: protonet, recipe: protonet_joint_mini}
  - {name: gcr, recipe: gcr_mini}
