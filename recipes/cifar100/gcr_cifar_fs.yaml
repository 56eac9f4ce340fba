# GCR on CIFAR-FS:  fsl run gcr_cifar_fs
extends: base/cifar_fs_conv4.yaml
method: {name: gcr}
stages:
  hallucinator: {steps: 300, optimizer: adamw, lr: 1e-4}
  meta:
    steps: 500
    lr: 0.01
    lr_scale: {registrar: 30}
    augment: {pad: 4, flip: true, jitter: 0.2}
evaluate: {shots: 1, tasks: 2000, metrics: u_to_u, evaluations: [episodic, all_classes], draws: 3}
