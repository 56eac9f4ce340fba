# Settings chosen on validation classes:  fsl sweep tuned.yaml --seeds 0,1,2
name: tiny
variants:
- name: tiny
  recipe: /HERE/tiny.yaml
  overrides:
    dataset.root: /HERE/oblong
    stages.meta.optimizer: adamw
    stages.meta.lr: 0.001
    evaluate.shots: [1, 2]
    evaluate.evaluations:
    - episodic
    - name: seen_from_shots
      tasks: 3
    evaluate.split: test
    method.novel_share: null
    tuning_trials: 1
