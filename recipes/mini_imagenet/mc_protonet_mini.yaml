# MC + ProtoNet on miniImageNet:  fsl run recipes/mc_protonet_mini.yaml
extends: base/mini_meta.yaml
method: {name: mc_protonet}
