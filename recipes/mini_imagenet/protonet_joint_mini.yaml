# ProtoNet under GCR's protocols on miniImageNet:  fsl run protonet_joint_mini
extends: base/mini_joint.yaml
method: {name: protonet, seen_images: null}
