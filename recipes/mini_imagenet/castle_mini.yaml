# CASTLE on miniImageNet:  fsl run castle_mini
extends: [base/mini_resnet12.yaml, base/castle.yaml]
