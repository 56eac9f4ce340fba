# Class-incremental CIFAR-100 with a frozen ImageNet-21k ViT-B:  fsl sweep fscil_cifar100_in21k
# The settings are the winners of benchmarks/in21k_search.yaml. A base class is fitted on 50 images.
recipe: base/fscil_cifar100_in21k
overrides: {dataset.holdout: [2, 0], tuning_trials: 8}  # no row uses the held-out images
variants:
  - name: best
    overrides:
      method:
        {name: whitened_views, flip: false, seen_images: 50,
         centring: 0.849, shrinkage: 0.249, prior: 3.01, boost: 0.992}
  - {name: nearest_mean, overrides: {method.shift: 0, tuning_trials: 0}}
  - {name: teen, overrides: {method: {shift: 0.112, sharpness: 17.1}}}
  - name: fecam
    overrides:
      method: {name: fecam, seen_images: 50, calibrated: true, shrinkage: 249, power: 0.416}
  - name: ranpac
    overrides:
      method: {name: ranpac, seen_images: 50, calibrated: true, shift: 0.577, spread: 0.189}
  - name: castle
    overrides:
      method: castle
      stages.meta: {steps: 500, lr: 3e-3, freeze: backbone, per_class: 50, sampler: {shots: 5}}
