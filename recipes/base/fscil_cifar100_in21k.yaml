# CIFAR-100 in sessions, with the frozen ViT-B that was trained on ImageNet-21k's labels.
dataset: {name: fscil_cifar100}
backbone:
  name: timm/vit_base_patch16_224.augreg_in21k
  pooling: mean  # on base classes, the patches' mean is far better than the class token
preprocess: {size: 192, crop: 1, stored_size: 96}  # 224 px takes half as long again
method: {name: teen, seen_images: 50}
evaluate: {calibration_tasks: 0}
