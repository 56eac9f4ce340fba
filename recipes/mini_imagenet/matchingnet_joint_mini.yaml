# MatchingNet under GCR's protocols on miniImageNet:  fsl run recipes/matchingnet_joint_mini.yaml
extends: base/mini_joint.yaml
method: {name: matchingnet, context_steps: 3, seen_images: null}
