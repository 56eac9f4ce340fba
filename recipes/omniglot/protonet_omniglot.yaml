# ProtoNet on the standard Omniglot benchmark:  fsl run protonet_omniglot
dataset: {name: omniglot, rotations: true, holdout: [0, 0]}
backbone: {name: conv4}
method: {name: protonet, temperature: 1, seen_images: 5}
stages:
  meta:
    steps: 3000
    optimizer: adamw
    lr: 3e-3
    sampler: {ways: 60, shots: [1, 5], queries: 3}
    augment: {rotate: 8, shear: 0.1, zoom: 0.1, shift: 0.05}
    select: {every: 1000, ways: 20}
evaluate: {ways: [5, 20], shots: [1, 5], tasks: 2000}
