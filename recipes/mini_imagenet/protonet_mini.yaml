# ProtoNet + ProtoNet on miniImageNet:  fsl run recipes/protonet_mini.yaml
extends: base/mini_meta.yaml
method: {name: protonet}
