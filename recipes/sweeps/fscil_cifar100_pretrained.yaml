# Class-incremental CIFAR-100 with a frozen ViT-B:  fsl sweep fscil_cifar100_pretrained
recipe: base/fscil_cifar100_pretrained
variants:
  - {name: best, overrides: {method: {name: whitened_views, flip: false, shrinkage: 0.3, boost: 1.2}}}
  - {name: nearest_mean, overrides: {method.shift: 0}}
  - {name: teen, overrides: {method.shift: 0.25}}
  - {name: fecam, overrides: {method: {name: fecam, power: 1}}}
  - {name: ranpac, overrides: {method: {name: ranpac, calibrated: true}}}
  - name: castle
    overrides:
      method: castle
      stages.meta: {steps: 1000, lr: 3e-3, freeze: backbone, per_class: 100, sampler: {shots: 5}}
