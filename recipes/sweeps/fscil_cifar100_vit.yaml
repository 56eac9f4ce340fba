# Class-incremental CIFAR-100 with a frozen ViT-B that was trained on ImageNet's labels:  fsl sweep fscil_cifar100_vit
extends: fscil_cifar100_pretrained.yaml
# Its own rule is bilinear, so the images can be stored small.
overrides: {backbone.name: google/vit-base-patch16-224, preprocess.stored_size: 32}
