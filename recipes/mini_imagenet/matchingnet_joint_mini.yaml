# MatchingNet under GCR's protocols on miniImageNet:  fsl run matchingnet_joint_mini
extends: base/mini_joint.yaml
method: {name: matchingnet, context_steps: 3, seen_images: null}
