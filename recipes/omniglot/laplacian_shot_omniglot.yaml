# LaplacianShot on Omniglot:  fsl run laplacian_shot_omniglot
extends: base/omniglot_conv4.yaml
method: {name: laplacian_shot}
