# MC + kNN on miniImageNet:  fsl run mc_knn_mini
extends: base/mini_resnet12.yaml
method: {name: mc_knn}
