# OSLO on miniImageNet:  fsl run oslo_mini
extends: base/mini_resnet12.yaml
method: {name: oslo}
evaluate: {evaluations: [episodic, open_set], ways: 5}
