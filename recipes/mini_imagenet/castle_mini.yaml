# CASTLE on miniImageNet:  fsl run recipes/castle_mini.yaml
extends: [base/mini_resnet12.yaml, base/castle.yaml]
