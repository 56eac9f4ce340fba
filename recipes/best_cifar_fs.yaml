# Our best method on CIFAR-FS:  fsl run recipes/best_cifar_fs.yaml
extends: base/cifar_fs_conv4.yaml
backbone: {last_relu: false}
method: {name: whitened_views}
stages:
  pretrain:
    method: {name: transfer_pretraining, dense: false}
    optimizer: muon
    lr: 0.01
    weight_decay: 0.1
