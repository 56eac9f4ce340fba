# A fine-tuned classifier on miniImageNet:  fsl run finetune_mini
extends: base/mini_resnet12.yaml
method: {name: finetune}
