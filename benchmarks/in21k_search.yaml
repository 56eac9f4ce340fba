# The search that chose the settings of the sweep fscil_cifar100_in21k.
recipe: base/fscil_cifar100_in21k
variants:
  - {name: best, overrides: {method: {name: whitened_views, flip: false, seen_images: 50}}}
  - {name: nearest_mean, overrides: {method: {shift: 0, sharpness: 16}}}
  - {name: teen}
  - {name: fecam, overrides: {method: {name: fecam, seen_images: 50}}}
  - {name: ranpac, overrides: {method: {name: ranpac, seen_images: 50}}}
  - name: castle
    overrides:
      method: castle
      stages.meta: {steps: 500, lr: 3e-3, freeze: backbone, per_class: 50, sampler: {shots: 5}}
