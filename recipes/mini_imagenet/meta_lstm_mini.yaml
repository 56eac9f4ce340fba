# Meta-LSTM on miniImageNet:  fsl run meta_lstm_mini
extends: base/mini_conv4.yaml
backbone: {width: 32}
method: {name: meta_lstm, inner_steps: 12}
stages:
  meta:
    steps: 75000
    optimizer: adamw
    lr: 1e-3
    weight_decay: 0
    schedule: constant
    clip: 0.25
    sampler: {shots: [1, 5], queries: 15}
    select: {every: 1000}
evaluate: {tasks: 600}
