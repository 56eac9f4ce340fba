#!/usr/bin/env bash
# The trials on validation classes behind the CPU recipes' settings.
#     benchmarks/tuning.sh resnet12-mini.safetensors
set -euo pipefail
here=$(dirname "$0")
try() { python "$here/tuning.py" "$@"; }
checkpoint=("backbone.weights=$1" stages.pretrain.steps=0)
lr=stages.meta.lr
one=stages.meta.sampler.shots=1  # these trials train at 1 shot alone

try castle_last_block_mini "${checkpoint[@]}" $one

# The learning rates of castle_dictionary_held_out.
held_out=(castle_held_out_mini "${checkpoint[@]}" $one)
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
  'stages.meta={last_blocks: 1, steps: 400, optimizer: adamw, schedule: cosine, views: 16}' \
  --try $lr=2e-4 --try $lr=1e-3 --try "$lr=1e-3; method.generalized=nearest"

# Meta-LSTM's scale and MAML's inner learning rate in gcr_table1.
try meta_lstm_omniglot $one 'stages.meta={lr: 1e-3, select: null}' method.input_bias=-4.5 \
  'evaluate={tasks: 60, shots: 1}' --try 'method.scale=8; stages.meta.steps=50' \
  --try 'method.scale=24; stages.meta.steps=50' --try 'method.scale=24; stages.meta.steps=2000'
try meta_lstm_omniglot $one stages.meta.steps=2000 --try $lr=3e-4  # this and the last diverge
try base/omniglot_rotated $one 'method={name: maml, inner_steps: 3, test_steps: 10}' stages.pretrain.steps=6000 \
  'stages.meta={steps: 20, lr: 1e-4, sampler: {tasks: 2}, select: null}' 'evaluate={ways: 5, tasks: 60, shots: 1}' \
  --try method.inner_lr=0.001 --try method.inner_lr=0.003 --try method.inner_lr=0.01

# `best` in sessions. With a ResNet-20, the last 20 base classes play the new ones.
rehearse() { python "$here/tuning_sessions.py" "$@"; }
tries=(--try 'method={name: teen, shift: 0, seen_images: 200}' --try 'method.covariance=0; method.boost=1')
views() {
  tries+=(--try "method.covariance=$1; method.centring=$2; method.shrinkage=$3; method.prior=$4; method.boost=$5")
}
views 2 1 0.9 3 1; views 2 1 0.5 3 1; views 2 1 0.5 0 1; views 2 1 0.2 3 1; views 5 1 0.5 3 1
views 2 1 0.9 3 1.1; views 2 1 0.9 3 1.2; views 2 1 0.9 3 1.3; views 2 1 0.9 10 1.2
views 2 1 0.7 10 1.1; views 2 1 0.7 3 1.2; views 2 1 0.5 3 1.3
views 2 0.7 0.9 3 1.1; views 2 0.7 0.9 3 1.15; views 2 0.7 0.7 3 1.15; views 2 0.7 0.7 3 1.2
rehearse best_fscil_cifar100 dataset.val_classes=20 evaluate.split=val stages.pretrain.steps=2500 \
  method.seen_images=200 "${tries[@]}"

# With a frozen ViT, each third of the base classes plays them in turn.
tries=(--try method.shift=0 --try method.shift=0.1 --try method.shift=0.25)
frozen() { tries+=(--try "method={name: whitened_views, flip: false, $1}"); }
for shrinkage in 0.9 0.7 0.5 0.3; do
  for boost in 1 1.1 1.2; do frozen "shrinkage: $shrinkage, boost: $boost"; done
done
for other in 'prior: 0' 'centring: 1' 'centring: 0' 'refine_steps: 30' 'power: 0.7'; do
  frozen "shrinkage: 0.5, boost: 1.1, $other"
done
rehearse base/fscil_cifar100_pretrained preprocess.stored_size=32 "${tries[@]}"

# The same with DINOv2's own bicubic enlarging. Those settings stay within 0.1 of the best `last`.
tries=(--try method.shift=0)
for shrinkage in 0.7 0.5 0.3 0.1; do
  for boost in 1 1.1 1.2 1.3; do
    for other in 'prior: 3' 'prior: 0' 'centring: 1' 'refine_steps: 30'; do
      frozen "shrinkage: $shrinkage, boost: $boost, $other"
    done
  done
done
rehearse base/fscil_cifar100_pretrained "${tries[@]}"
