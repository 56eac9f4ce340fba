# ProtoNet under GCR's protocols on miniImageNet:  fsl run recipes/protonet_joint_mini.yaml
extends: base/mini_joint.yaml
method: {name: protonet, seen_images: null}
