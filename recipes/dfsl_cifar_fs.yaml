# DFSL on CIFAR-FS:  fsl run recipes/dfsl_cifar_fs.yaml
extends: base/cifar_fs_conv4.yaml
backbone: {last_relu: false}
method: {name: dfsl}
stages:
  meta: {steps: 1000, optimizer: adam, lr: 1e-3, select: {every: 250}}
