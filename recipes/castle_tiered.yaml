# CASTLE on tieredImageNet:  fsl run castle_tiered
extends: [base/tiered_resnet12.yaml, base/castle.yaml]
