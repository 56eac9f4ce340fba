# GCR on miniImageNet, sized for a CPU:  fsl run gcr_last_block_mini
extends: base/mini_joint_last_block.yaml
method: {name: gcr, augment_base: false, hallucinations: 1}
stages:
  hallucinator: {steps: 200, last_blocks: 1, optimizer: adamw, lr: 1e-4}
  meta: {lr_scale: {vectors: 10}, views: 16, augment: {pad: 8, flip: true}}
