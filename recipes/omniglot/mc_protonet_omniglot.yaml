# MC + ProtoNet on Omniglot:  fsl run recipes/mc_protonet_omniglot.yaml
extends: base/omniglot_meta.yaml
method: {name: mc_protonet, temperature: 16}
