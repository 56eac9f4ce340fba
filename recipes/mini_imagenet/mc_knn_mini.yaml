# MC + kNN on miniImageNet:  fsl run recipes/mc_knn_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: mc_knn}
