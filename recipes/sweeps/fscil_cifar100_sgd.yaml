# Class-incremental CIFAR-100 with a ResNet-20 that plain SGD trains:  fsl sweep fscil_cifar100_sgd
# All rows and seeds share one pre-training. docs/results/sessions.md has the search for the settings.
recipe: teen_fscil_cifar100
overrides: {stages.pretrain.seed: 0, tuning_trials: 8}
seeds: [0, 1, 2]
variants:
  - {name: teen, overrides: {method: {shift: 0.539, sharpness: 29.5}}}
  - {name: nearest_mean, overrides: {method.shift: 0, tuning_trials: 0}}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: null}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: null, calibrated: true, shift: 0.277, spread: 0.258}}}
