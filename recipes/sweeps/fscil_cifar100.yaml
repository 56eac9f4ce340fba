# Class-incremental CIFAR-100 with a ResNet-20 from scratch:  fsl sweep fscil_cifar100
recipe: best_fscil_cifar100
variants:
  - {name: best}
  - {name: best_without_covariance, overrides: {method.covariance: 0}}
  - {name: nearest_mean, overrides: {method: {name: teen, shift: 0, seen_images: null}}}
  - {name: teen, overrides: {method: {name: teen, seen_images: null}}}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: null}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: null, calibrated: true}}}
  - name: castle
    overrides:
      method: castle
      stages.meta: {steps: 1000, lr: 3e-3, freeze: backbone, sampler: {shots: 5}}
