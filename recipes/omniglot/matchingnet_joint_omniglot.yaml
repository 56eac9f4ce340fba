# MatchingNet under GCR's protocols on Omniglot:  fsl run matchingnet_joint_omniglot
extends: base/omniglot_joint.yaml
method: {name: matchingnet}
