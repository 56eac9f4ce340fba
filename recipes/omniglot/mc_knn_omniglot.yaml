# MC + kNN on Omniglot:  fsl run mc_knn_omniglot
extends: base/omniglot_conv4.yaml
method: {name: mc_knn}
