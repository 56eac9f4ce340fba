# miniImageNet with Conv-4, as in the papers that precede ResNet-12.
dataset: {name: mini_imagenet}
backbone: {name: conv4}
evaluate: {ways: 5, shots: [1, 5], tasks: 10000}
