# ProtoNet under GCR's protocols on Omniglot:  fsl run protonet_joint_omniglot
extends: base/omniglot_joint.yaml
method: {name: protonet, temperature: 16}
