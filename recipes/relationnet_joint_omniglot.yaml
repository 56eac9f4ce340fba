# RelationNet under GCR's protocols on Omniglot:  fsl run recipes/relationnet_joint_omniglot.yaml
extends: [base/omniglot_joint.yaml, relationnet_omniglot.yaml]
# Unrotated: testing all classes at once costs a pass for every image and class.
dataset: {rotations: false, holdout: [2, 3]}
evaluate: {shots: 1, draws: 2}
