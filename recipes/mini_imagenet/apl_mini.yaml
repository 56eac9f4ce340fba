# APL on miniImageNet, which its paper doesn't report:  fsl run apl_mini
extends: base/mini_conv4_pretrained.yaml
method: {name: apl, width: 512}
stages:
  meta:
    steps: 20000
    optimizer: adamw
    lr: 1e-4
    clip: 1
    sampler: {queries: 6}  # so that a class's last image follows 5 known ones
    select: {every: 1000}
