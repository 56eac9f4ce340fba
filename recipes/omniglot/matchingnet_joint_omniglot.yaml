# MatchingNet under GCR's protocols on Omniglot:  fsl run recipes/matchingnet_joint_omniglot.yaml
extends: base/omniglot_joint.yaml
method: {name: matchingnet}
