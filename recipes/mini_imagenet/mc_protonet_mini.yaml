# MC + ProtoNet on miniImageNet:  fsl run mc_protonet_mini
extends: base/mini_meta.yaml
method: {name: mc_protonet}
