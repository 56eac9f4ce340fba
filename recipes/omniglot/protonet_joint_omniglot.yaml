# ProtoNet under GCR's protocols on Omniglot:  fsl run recipes/protonet_joint_omniglot.yaml
extends: base/omniglot_joint.yaml
method: {name: protonet, temperature: 16}
