# LaplacianShot on miniImageNet:  fsl run recipes/laplacian_shot_mini.yaml
extends: base/mini_resnet12.yaml
method: {name: laplacian_shot}
