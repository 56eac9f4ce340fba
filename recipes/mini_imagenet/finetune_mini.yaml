# A fine-tuned classifier on miniImageNet:  fsl run recipes/finetune_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: finetune}
