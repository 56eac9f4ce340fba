# MetaGAN on the standard Omniglot benchmark:  fsl run metagan_omniglot
extends: base/omniglot_rotated_maps.yaml
method: {name: metagan, hidden: 32, fakes: 8, seen_images: 1}
stages:
  meta: {steps: 4300, lr: 2e-3, lr_scale: {generator: 0.25}, sampler: {ways: 20, queries: 2}}
# To calibrate for `fsl add`, each of 4,112 seen classes would cost a pass of the relation module.
evaluate: {tasks: 600, calibration_tasks: 0}
