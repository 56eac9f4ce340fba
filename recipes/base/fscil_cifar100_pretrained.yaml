# CIFAR-100 in sessions, with a frozen ViT-B. A base class is fitted on 100 images.
dataset: {name: fscil_cifar100}
backbone: {name: facebook/dinov2-base}
preprocess: {crop: 1, stored_size: 224}  # so that images are enlarged by DINOv2's own bicubic rule
method: {name: teen}
