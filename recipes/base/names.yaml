# A frozen SigLIP on all of a data set's classes at once. Few images, so that a CPU can embed them.
dataset: {name: same_classes, root: $FSL_DATA/cifar-100, limit: 20, val_images: 5, test_images: 10}
backbone: {name: google/siglip-base-patch16-224}
method: {name: blend}
evaluate: {shots: [0, 1, 4, 16], draws: 3}
