# Names and photos on SigLIP, with all classes at once:  fsl sweep names
# The settings are from `fsl tune`, as docs/results/names.md says. With 0 shots none of them matters.
recipe: base/names
variants:
  - name: blend, cifar100, shots=1
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: [0, 1], tuning_trials: 12,
                method: {name: blend, weight: 35.3, shrinkage: 0.24}}
  - name: blend, cifar100, shots=4
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 4, tuning_trials: 12,
                method: {name: blend, weight: 8.0, shrinkage: 0.6}}
  - name: blend, cifar100, shots=16
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 16, tuning_trials: 12,
                method: {name: blend, weight: 4.03, shrinkage: 0.912}}
  - name: tip_adapter, cifar100, shots=1
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: [0, 1], tuning_trials: 12,
                method: {name: tip_adapter, alpha: 23.2, beta: 0.796}}
  - name: tip_adapter, cifar100, shots=4
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 4, tuning_trials: 12,
                method: {name: tip_adapter, alpha: 5.09, beta: 2.97}}
  - name: tip_adapter, cifar100, shots=16
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 16, tuning_trials: 12,
                method: {name: tip_adapter, alpha: 1.44, beta: 2.46}}
  - name: linear_probe, cifar100, shots=1
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: [0, 1], tuning_trials: 12,
                method: {name: linear_probe, name_weight: 127.0, penalty: 0.000548}}
  - name: linear_probe, cifar100, shots=4
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 4, tuning_trials: 12,
                method: {name: linear_probe, name_weight: 50.0, penalty: 0.05}}
  - name: linear_probe, cifar100, shots=16
    overrides: {dataset.root: $FSL_DATA/cifar-100, evaluate.shots: 16, tuning_trials: 12,
                method: {name: linear_probe, name_weight: 30.5, penalty: 0.168}}
  - name: zero_shot, cifar100
    overrides: {dataset.root: $FSL_DATA/cifar-100, method: zero_shot}
  - name: blend, grocery, shots=1
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: [0, 1], tuning_trials: 16,
                method: {name: blend, weight: 7.5, shrinkage: 0.514}}
  - name: blend, grocery, shots=4
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 4, tuning_trials: 16,
                method: {name: blend, weight: 0.907, shrinkage: 0.393}}
  - name: blend, grocery, shots=16
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 16, tuning_trials: 16,
                method: {name: blend, weight: 0.832, shrinkage: 0.248}}
  - name: tip_adapter, grocery, shots=1
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: [0, 1], tuning_trials: 16,
                method: {name: tip_adapter, alpha: 21.3, beta: 4.25}}
  - name: tip_adapter, grocery, shots=4
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 4, tuning_trials: 16,
                method: {name: tip_adapter, alpha: 5.09, beta: 2.97}}
  - name: tip_adapter, grocery, shots=16
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 16, tuning_trials: 16,
                method: {name: tip_adapter, alpha: 932.0, beta: 25.9}}
  - name: linear_probe, grocery, shots=1
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: [0, 1], tuning_trials: 16,
                method: {name: linear_probe, name_weight: 50.0, penalty: 0.05}}
  - name: linear_probe, grocery, shots=4
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 4, tuning_trials: 16,
                method: {name: linear_probe, name_weight: 50.0, penalty: 0.05}}
  - name: linear_probe, grocery, shots=16
    overrides: {dataset.root: $FSL_DATA/grocery, evaluate.shots: 16, tuning_trials: 16,
                method: {name: linear_probe, name_weight: 50.0, penalty: 0.05}}
  - name: zero_shot, grocery
    overrides: {dataset.root: $FSL_DATA/grocery, method: zero_shot}
