# RelationNet under GCR's protocols on miniImageNet:  fsl run relationnet_joint_mini
extends: base/mini_joint.yaml
backbone: {pools: 2}
method: {name: relationnet, seen_images: null}
stages:
  meta: {optimizer: adamw}
