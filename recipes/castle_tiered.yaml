# CASTLE on tieredImageNet:  fsl run recipes/castle_tiered.yaml
extends: [base/tiered_resnet12.yaml, base/castle.yaml]
