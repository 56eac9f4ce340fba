# CIFAR-100 in sessions, with a ResNet-20 that others have trained on all 500 images of each base class.
dataset: {name: fscil_cifar100, holdout: [0, 0]}
backbone: {name: resnet20}
evaluate: {draws: 1, calibration_tasks: 0}
