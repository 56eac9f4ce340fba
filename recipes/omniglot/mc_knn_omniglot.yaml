# MC + kNN on Omniglot:  fsl run recipes/mc_knn_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: mc_knn}
