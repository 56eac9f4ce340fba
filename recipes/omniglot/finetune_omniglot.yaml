# A fine-tuned classifier on Omniglot:  fsl run finetune_omniglot
extends: base/omniglot_conv4.yaml
method: {name: finetune}
