# MC + ProtoNet on Omniglot:  fsl run mc_protonet_omniglot
extends: base/omniglot_meta.yaml
method: {name: mc_protonet, temperature: 16}
