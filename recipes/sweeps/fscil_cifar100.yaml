# Class-incremental CIFAR-100 with a ResNet-20 from scratch:  fsl sweep fscil_cifar100
# All rows and seeds share one pre-training. docs/results/sessions.md has the search for the settings.
recipe: best_fscil_cifar100
overrides: {stages.pretrain.seed: 0, tuning_trials: 8}
seeds: [0, 1, 2]
variants:
  - {name: best}
  - {name: best_without_covariance, overrides: {method.covariance: 0, tuning_trials: 0}}
  - {name: nearest_mean, overrides: {method: {name: teen, shift: 0, seen_images: null}, tuning_trials: 0}}
  - {name: teen, overrides: {method: {name: teen, seen_images: null, shift: 0.202, sharpness: 40.1}}}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: null, calibrated: true, shrinkage: 108, power: 0.948}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: null, calibrated: true, shift: 0.209, spread: 0.417}}}
  - name: castle
    overrides:
      method: {name: castle, novel_share: 0.0893}
      stages.meta: {steps: 1000, lr: 4.58e-4, lr_scale: {synthesizer: 0.189}, freeze: backbone, sampler: {shots: 5}}
