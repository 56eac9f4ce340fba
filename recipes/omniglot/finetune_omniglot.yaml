# A fine-tuned classifier on Omniglot:  fsl run recipes/finetune_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: finetune}
