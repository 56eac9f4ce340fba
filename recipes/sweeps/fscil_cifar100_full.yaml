# Class-incremental CIFAR-100 with TEEN's own training, on a GPU:  fsl sweep fscil_cifar100_full
# No row is tuned.
recipe: teen_fscil_cifar100_full
variants:
  - {name: teen}
  - {name: nearest_mean, overrides: {method.shift: 0}}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: null}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: null, calibrated: true}}}
