# Class-incremental CIFAR-100 with a ResNet-20 that plain SGD trains:  fsl sweep fscil_cifar100_sgd
recipe: teen_fscil_cifar100
variants:
  - {name: teen}
  - {name: nearest_mean, overrides: {method.shift: 0}}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: null}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: null, calibrated: true}}}
