# ProtoNet on CIFAR-FS:  fsl run protonet_cifar_fs
extends: base/cifar_fs_conv4.yaml
method: {name: protonet, temperature: 16}
stages:
  meta:
    steps: 750
    lr: 0.01
    sampler: {ways: 20, shots: [1, 5], queries: 5}
    augment: {pad: 4, flip: true, jitter: 0.2}
    select: {every: 250, metric: u_to_u}
