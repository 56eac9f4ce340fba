#!/usr/bin/env bash
# The trials on miniImageNet's validation classes behind the CPU recipes' settings.
#     benchmarks/tuning.sh resnet12-mini.safetensors
set -euo pipefail
here=$(dirname "$0")
try() { python "$here/tuning.py" "$@"; }
checkpoint=("backbone.weights=$1" stages.pretrain.steps=0)
lr=stages.meta.lr

try castle_last_block_mini "${checkpoint[@]}"

# The learning rates of castle_dictionary_held_out.
held_out=(castle_held_out_mini "${checkpoint[@]}")
try "${held_out[@]}" --try method.synthesizer.size=0
try "${held_out[@]}" --try $lr=3e-5 --try $lr=1e-4 --try $lr=3e-4
try "${held_out[@]}" method.synthesizer.form=attention --try $lr=3e-5 --try $lr=1e-4 --try $lr=3e-4
try "${held_out[@]}" method.synthesizer.size=1 --try $lr=1e-5 --try $lr=1e-4 --try $lr=1e-3

# Whether `best` should have a dictionary.
try "${held_out[@]}" "plugins=[$(realpath "$here/whitened_dictionary.py")]" \
  method=whitened_dictionary stages.meta.freeze=backbone \
  --try method.synthesizer.size=0 --try $lr=3e-5 --try $lr=1e-4

# GCR's learning rate, and its rule among all classes.
try gcr_mini method.augment_base=false \
  'stages.pretrain={steps: 5000, optimizer: muon, lr: 0.005, lr_scale: {head: 0.3}, weight_decay: 0.1, warmup: 50, sampler: {size: 64}, augment: {pad: 4, flip: true}, select: null}' \
  'stages.hallucinator={steps: 300, last_blocks: 1}' \
  'stages.meta={last_blocks: 1, steps: 400, optimizer: adam, schedule: cosine, views: 16}' \
  --try $lr=2e-4 --try $lr=1e-3 --try "$lr=1e-3; method.generalized=nearest"
