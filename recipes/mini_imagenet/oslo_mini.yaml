# OSLO on miniImageNet:  fsl run recipes/oslo_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: oslo}
evaluate: {evaluations: [episodic, open_set], ways: 5}
