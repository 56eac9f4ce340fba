# Meta-LSTM on the standard Omniglot benchmark:  fsl run meta_lstm_omniglot
extends: base/omniglot_rotated_pretrained.yaml
backbone: {width: 32}
# Small steps on scaled features move the head far, and the backbone little.
method: {name: meta_lstm, inner_steps: 4, forget_bias: 7, input_bias: -7.5, scale: 150}
stages:
  pretrain: {steps: 5000}
  # At a rate of 3e-4, with running statistics, the gates drift until the inner steps overshoot.
  meta: {steps: 1200, lr: 6e-5, clip: 0.25, lr_scale: {backbone: 0.1}, select: {every: 300, tasks: 100}}
# Each test task adapts the backbone.
evaluate: {ways: 5, tasks: 300}
