# CIFAR-FS with a pre-trained Conv-4, sized for a CPU.
dataset: {name: cifar_fs}
backbone: {name: conv4}
stages:
  pretrain:
    steps: 5000  # 20 epochs
    lr: 0.1
    augment: {pad: 4, flip: true, jitter: 0.2}
evaluate: {ways: 5, shots: [1, 5], tasks: 10000}
