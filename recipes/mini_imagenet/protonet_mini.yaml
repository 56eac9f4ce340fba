# ProtoNet + ProtoNet on miniImageNet:  fsl run protonet_mini
extends: base/mini_meta.yaml
method: {name: protonet}
