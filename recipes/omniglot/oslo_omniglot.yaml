# OSLO on Omniglot:  fsl run oslo_omniglot
extends: base/omniglot_conv4.yaml
method: {name: oslo}
evaluate: {evaluations: [episodic, open_set], ways: 5}
