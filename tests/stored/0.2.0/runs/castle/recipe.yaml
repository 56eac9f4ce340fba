format: 2
name: tiny
plugins: []
seed: 0
dataset:
  name: image_folder
  root: /HERE/oblong
  holdout: [2, 2]
  limit: null
  resplit: null
  split_seed: 0
  split_file: null
  seen_images: null
  min_images: 0
  base_classes: null
  val_classes: 0
  path_column: null
  label_column: null
  images: null
preprocess:
  size: 16
  channels: 3
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  square: stretch
  crop: 1.0
  stored_size: null
  order: rgb
  interpolation: bicubic
  background: auto
  value_range: null
  to_srgb: true
  tiff_alpha: auto
  jpeg2000: stored
backbone:
  name: conv4
  weights: null
  width: 4
  pools: 3
  last_relu: true
method:
  name: castle
  synthesizer:
    name: neural_dictionary
    size: 4
    average: pre
    form: paper
    adapt_seen: false
    deviation: 0.005
  classifiers: 64
  ways: 5
  unified: true
  novel_share: null
  balance: false
stages:
  pretrain:
    steps: 6
    skip_if_loaded: false
    objective: pretrain
    method: null
    sampler:
      name: batches
      size: 16
    augment:
      flip: true
      pad: 0
      min_area: 1.0
      rotate: 0.0
      shear: 0.0
      zoom: 0.0
      shift: 0.0
      jitter: 0.0
    augmentations: []
    sizes: []
    freeze: []
    last_blocks: null
    cache: null
    views: 0
    per_class: null
    held_out: 0
    novel: false
    optimizer:
      name: sgd
    lr: 0.01
    lr_scale: {}
    momentum: 0.9
    weight_decay: 0.0005
    clip: null
    schedule:
      name: cosine
    warmup: 0
    accumulate: 1
    compile: false
    select:
      every: 3
      metric:
        name: u_to_u
      tasks: 10
      ways: 5
      shots: null
      keep: best
    seed: null
  meta:
    steps: 6
    skip_if_loaded: false
    objective: meta
    method: null
    sampler:
      name: episodes
      ways: 6
      shots: 1
      queries: 2
      seen_queries: 128
      tasks: 1
    augment: null
    augmentations: []
    sizes: []
    freeze: []
    last_blocks: null
    cache: null
    views: 0
    per_class: null
    held_out: 0
    novel: false
    optimizer:
      name: adamw
    lr: 0.001
    lr_scale: {}
    momentum: 0.9
    weight_decay: 0.0005
    clip: null
    schedule:
      name: cosine
    warmup: 0
    accumulate: 1
    compile: false
    select:
      every: 3
      metric:
        name: hm
      tasks: 10
      ways: 5
      shots: null
      keep: best
    seed: null
evaluate:
  split: test
  ways: [3]
  shots: [1, 2]
  queries: 4
  tasks: 20
  seed: 0
  metrics:
  - name: u_to_u
  - name: s_to_s
  - name: s_to_su
  - name: u_to_su
  - name: acc
  - name: delta
  - name: hm
  - name: s_to_su_map
  - name: u_to_su_map
  - name: hm_map
  - name: ausuc
  calibration_tasks: 20
  sampler:
    name: episodes
    ways: 5
    shots: 1
    queries: 5
    seen_queries: 0
    tasks: 1
  draws: 1
  evaluations:
  - name: episodic
  - name: seen_from_shots
    tasks: 3
  dataset: null
  keep_shared: false
tracker:
  name: none
callbacks: []
device: auto
precision: float32
checkpoint_seconds: 60.0
tuning_trials: 0
