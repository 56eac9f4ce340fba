# LaplacianShot on Omniglot:  fsl run recipes/laplacian_shot_omniglot.yaml
extends: base/omniglot_conv4.yaml
method: {name: laplacian_shot}
