# LaplacianShot on miniImageNet:  fsl run laplacian_shot_mini
extends: base/mini_resnet12.yaml
method: {name: laplacian_shot}
