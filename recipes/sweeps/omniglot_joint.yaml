# GCR and its baselines on Omniglot, trained on the novel shots:  fsl sweep omniglot_joint
variants:
  - {name: protonet, recipe: protonet_joint_omniglot}
  - {name: gcr, recipe: gcr_omniglot}
  - {name: matchingnet, recipe: matchingnet_joint_omniglot}
