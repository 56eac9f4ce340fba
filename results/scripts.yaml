# Figures from scripts, by the name that a template in pages/ gives `script`.
# `other_settings` says how they were measured, where that isn't what the command does. Delete it with the old figures.
photos:
  command: |
    python benchmarks/photos.py accuracy
  hardware: &xeon Intel Xeon at 2.6 GHz, 1 thread, float32
  other_settings: &cropped >-
    centre squares (`--square crop`), where `fit` stretches whole photos, and another random draw of
    the calibration's tasks than `fit` makes
  table: |
    | | Grocery, 50 classes | CIFAR-100, 40 classes |
    |---|---|---|
    | Forecast, and its range | 82.0, 71 to 92 | 84.1, 79 to 89 |
    | Accuracy, which was in the range in every draw | 81.8 | 86.1 |
    | The forecast's largest error | 3.4 | 2.5 |
    | AUROC for the other classes' photos, by familiarity | 79.0 | 84.4 |
    | The same by probability | 69.3 | 80.1 |
    | `--reject 0.1` turns away: known photos / strangers | 10.9 / 46.8 | 9.3 / 46.8 |
    | After correcting one mistake a class, those that stay right | 96.9 | 85.5 |
    | Points that the other photos gain by it | 2.7 | −0.1 |
    | With 5% of labels flipped, flipped ones among as many top suspects | 36.7 of 38 | 27.3 of 30 |

photos_regression:
  command: |
    python benchmarks/photos.py accuracy
  hardware: *xeon
  other_settings: *cropped
  table: |
    | | Fitting, CPU seconds | Accuracy | After adding: old | Added | Harmonic mean |
    |---|---|---|---|---|---|
    | fsl | 6.3 / 3.9 | 81.8 / 86.1 | 71.7 / 81.0 | 87.2 / 77.7 | 78.6 / 79.3 |
    | fsl, `--favour 1` | | | 79.1 / 83.8 | 69.7 / 71.0 | 73.4 / 76.9 |
    | Regression | 4.8 / 2.8 | 80.5 / 85.0 | 79.2 / 84.9 | 54.7 / 52.0 | 64.3 / 64.5 |

add_classes:
  command: |
    python benchmarks/add_classes.py accuracy
  hardware: *xeon
  other_settings: *cropped
  table: |
    | Added | Old | New | Harmonic mean | `fit`'s forecast | Old classes' loss | `add`'s estimate | Calibration error |
    |---|---|---|---|---|---|---|---|
    | nothing | 69.1 ± 0.9 | | | 67.8 (old) | | | 3.0 |
    | 5 classes of 1 | 59.0 | 58.1 | 58.1 ± 1.2 | 58.4 | 10.1 | 10.0 | 5.4 |
    | 5 classes of 3 | 60.8 | 72.6 | 65.9 ± 0.8 | 66.6 | 8.4 | 8.3 | 4.5 |
    | 5 classes of 5 | 61.5 | 76.9 | 68.2 ± 1.3 | 69.3 | 7.7 | 7.5 | 4.3 |

add_in_a_row:
  command: |
    python benchmarks/add_classes.py accuracy
  hardware: *xeon
  other_settings: *cropped
  table: |
    | Classes | 65 | 70 | 75 | 80 | 85 |
    |---|---|---|---|---|---|
    | Old | 60.8 | 60.3 | 60.2 | 60.4 | 60.5 |
    | All added so far | 70.1 | 61.7 | 55.3 | 51.2 | 47.8 |
    | Harmonic mean | 64.9 | 60.9 | 57.5 | 55.3 | 53.4 |

backbones:
  command: |
    python benchmarks/photos.py backbones
  hardware: *xeon
  other_settings: centre squares (`--square crop`), where `fit` stretches whole photos
  table: |
    | Backbone | Grocery, 81 classes | CIFAR-100, 50 classes |
    |---|---|---|
    | `facebook/dinov2-small`, its class token: the default | 77.0 | 86.5 |
    | the mean of its patches | 72.6 | 84.2 |
    | both, with twice the features | 77.0 | 87.7 |
    | `resnet18.a1_in1k` | 63.9 | 64.2 |

tiles:
  command: |
    python benchmarks/tiles.py FOLDER
  hardware: &epyc AMD EPYC, 1 thread
  table: |
    | `square` | Photos right | Mean over classes |
    |---|---|---|
    | `crop` | 50.8% | 53.1% |
    | `stretch` | 56.8% | 53.1% |

easyfsl_methods:
  command: |
    python benchmarks/against_easyfsl.py centred_cosine_mini backbone.weights=resnet12-mini.safetensors stages.pretrain.steps=0 --tasks 100
  hardware: AMD EPYC that had other work, 1 thread, easyfsl 1.5.0
  table: |
    | Method | Same answers, 1 / 5 shots | Times as fast |
    |---|---|---|
    | `finetune` | 100.00% / 100.00% | 12.3 / 9.5 |
    | `bd_cspn` | 100.00% / 100.00% | 4.2 / 2.9 |
    | `laplacian_shot` | 100.00% / 100.00% | 3.8 / 4.6 |
    | `tim` | 100.00% / 100.00% | 8.9 / 7.3 |
    | `pt_map` | 100.00% / 100.00% | 16.1 / 13.5 |

whole_runs:
  command: |
    fsl run NAME
  hardware: &idle AMD EPYC with bfloat16 instructions, 2 idle cores, torch 2.14.1
  other_settings: fsl 0.1.0, and meta-training at 1 shot alone, where the recipes mix 1 and 5
  table: |
    | Recipe | Seconds |
    |---|---|
    | `castle_omniglot` | 208 |
    | `protonet_omniglot` | 260 |

precision:
  command: |
    fsl run castle_omniglot --out RUN && fsl eval RUN precision=float32
    OMP_NUM_THREADS=1 fsl sweep quickstart --grid precision=bfloat16,float32 --seeds 0,1
  hardware: *idle
  other_settings: >-
    meta-training at 1 shot alone, and for `quickstart`
    `stages.meta={lr: 0.01, sampler: {ways: 24, shots: 1, seen_queries: 128}}`
  table: |
    | Recipe | bfloat16 | float32 |
    |---|---|---|
    | `castle_omniglot`, one model | 86.36 ± 0.19 | 86.30 ± 0.19 |
    | `quickstart`, trained in each | 66.1, seed sd 1.8 | 66.6, seed sd 1.0 |

fit_scale:
  command: |
    python benchmarks/fit_scale.py
  hardware: *xeon
  other_settings: fsl 0.1.0, whose commands start sooner
  table: |
    | Command | CPU seconds | Peak memory |
    |---|---|---|
    | `fit`, 10,000 / 100,000 photos | 27 / 99 | 1.3 / 1.8 GB |
    | `add`, 1,250 / 2,500 / 5,000 classes of 3 | 13 / 18 / 23 | 1.2 GB |

data_scale:
  command: |
    python benchmarks/data_scale.py --layout npz --scale 0.1 1     # also: --layout pngs, --layout folders
  hardware: AMD EPYC, 2 cores that other jobs kept busy (load about 5), so compare CPU seconds and not wall times
  table: |
    | Layout | Images | Prepare: wall | CPU | Memory | Start: wall | CPU | Memory |
    |---|---|---|---|---|---|---|---|
    | npz, uncompressed | 77,917 | 39 s | 17 s | 0.49 GB | 26 s | 10 s | 0.71 GB |
    | npz, uncompressed | 779,165 | 360 s | 115 s | 0.52 GB | 22 s | 9 s | 0.75 GB |
    | PNG pickles | 77,917 | 136 s | 55 s | 0.86 GB | 26 s | 11 s | 0.72 GB |
    | JPEG folders | 77,917 | 89 s | 41 s | 0.63 GB | 34 s | 14 s | 0.75 GB |

imagenet_layouts:
  command: |
    python benchmarks/tiered_layouts.py FOLDER backbone=conv4 evaluate.tasks=200 evaluate.calibration_tasks=100
  hardware: *epyc
  table: |
    | Seen test images | Layouts | Recipes | Runs | 5-way 1-shot U→U |
    |---|---|---|---|---|
    | held out | Ravi's and the five forms of ImageNet; for `castle_tiered` also split folders, Ren's and MetaOptNet's | `castle_tiered`, `castle_mini` | 15 | 24.47 |
    | validation set | the five forms of ImageNet | `castle_tiered`, `castle_mini` | 10 | 24.79 |

imagenet_memory:
  command: |
    python benchmarks/tiered_layouts.py FOLDER --memory 2000 10000
  hardware: *epyc
  table: |
    | Images | Shards | Parquet | WebDataset |
    |---|---|---|---|
    | 2,000 | 0.22 GB | 1.06 GB | 1.01 GB |
    | 10,000 | 1.10 GB | 1.04 GB | 1.01 GB |

audit:
  command: |
    fsl data audit NAME
  hardware: any, since these are counts
  other_settings: CIFAR's held-out seen images as each class's last by file name, which affects its counts across splits
  table: |
    | Data | Exact groups | Across splits | Near pairs | Across splits |
    |---|---|---|---|---|
    | `mini_imagenet` | 8 | 7 | 10 | 4 |
    | `cifar_fs` | 26 | 21 | 267 | 88 |

dictionary:
  command: |
    python benchmarks/dictionary.py SWEEP_FOLDER
  hardware: that of the two sweeps
  table: |
    | Data | Bases | Residual's length, of the prototype's | Shared part | Bases in use, of 128 | Fake-novel U→U |
    |---|---|---|---|---|---|
    | miniImageNet | small | 0.06% | 100.0% | 127.9 | 99.5 |
    | | large | 92% | 100.0% | 1.0 | 96.7 |
    | | fast | 83% | 100.0% | 1.0 | 96.7 |
    | CIFAR-FS | small | 0.11% | 100.0% | 127.9 | 68.0 |
    | | large | 67% | 100.0% | 1.0 | 62.9 |
    | | fast | 101% | 100.0% | 1.0 | 61.8 |

seeds:
  command: |
    fsl sweep quickstart tracker=none evaluate.ways=5 --seeds 0,1,2,3,4,5,6,7,8,9,10,11 --out twelve
    python benchmarks/seeds.py twelve
  hardware: AMD EPYC, 1 thread, bfloat16
  table: |
    | Result | Seed sd | Of 9,240 intervals, those without 0 | Over tasks alone |
    |---|---|---|---|
    | `test/5w1s/u_to_u` | 0.51 | 3.9% | 72.0% |
    | `test/5w1s/hm` | 0.78 | 1.4% | 85.9% |
    | `test/5w1s/hm_calibrated` | 0.68 | 2.6% | 84.6% |
    | `test/5w5s/u_to_u` | 0.27 | 3.2% | 72.5% |
    | `test/5w5s/hm` | 0.56 | 5.0% | 86.6% |
    | `test/5w5s/hm_calibrated` | 0.53 | 4.3% | 85.5% |

tuning:
  command: |
    fsl tune castle_table1 backbone.weights=resnet12-mini.safetensors stages.pretrain.steps=0 evaluate.shots=1 stages.meta.sampler.shots=1 --only dfsl --trials 12
  hardware: AMD EPYC, 1 thread, bfloat16, where it took 15 CPU minutes once the features were cached
  table: |
    | Trial | Learning rate | HM cal. | HM | U→U |
    |---|---|---|---|---|
    | the recipe's own | 0.0001 | 49.9 | 42.2 | 57.9 |
    | the best | 0.249 | 54.1 | 53.3 | 59.7 |

suggest:
  command: |
    python benchmarks/labelling.py suggest
  hardware: AMD EPYC, 1 thread, features in bfloat16
  table: |
    | Folder | 2 labels a class | 5 labels a class | Later rounds | Forecast at 5 |
    |---|---|---|---|---|
    | steel, as it is | 94.4 / 81.2 (+13.2 ± 2.9) | 98.7 / 94.8 (+3.9 ± 1.1) | +1.6 ± 0.3 | 85.8 |
    | steel, uneven | 88.4 / 68.9 (+19.5 ± 3.9) | 97.3 / 89.5 (+7.8 ± 1.9) | +3.8 ± 1.4 | 85.2 |
    | tiles, as it is | 18.9 / 24.2 (−5.3 ± 2.4) | 30.2 / 30.0 (+0.2 ± 2.2) | +3.3 ± 2.1 | 25.9 |
    | tiles, uneven | 25.0 / 25.2 (−0.2 ± 2.2) | 34.2 / 31.3 (+2.9 ± 2.6) | +6.0 ± 2.2 | 25.6 |
    | grocery, as it is | 58.4 / 53.3 (+5.1 ± 1.3) | 68.1 / 65.4 (+2.7 ± 1.3) | +3.2 ± 1.1 | 59.0 |
    | grocery, uneven | 56.0 / 48.2 (+7.8 ± 1.5) | 65.0 / 63.2 (+1.8 ± 0.9) | +1.7 ± 0.9 | 62.1 |
    | CIFAR-100, as it is | 71.2 / 59.1 (+12.2 ± 1.9) | 75.7 / 75.3 (+0.4 ± 1.4) | −1.2 ± 0.8 | 59.4 |
    | CIFAR-100, uneven | 62.4 / 54.0 (+8.4 ± 3.2) | 73.7 / 71.9 (+1.8 ± 0.9) | +2.3 ± 1.4 | 69.4 |

suggest_new_class:
  command: |
    python benchmarks/labelling.py suggest
  hardware: AMD EPYC, 1 thread, features in bfloat16
  table: |
    | | Steel | Tiles | Grocery, 81 classes | CIFAR-100, 60 classes |
    |---|---|---|---|---|
    | Suggested | 92.5 | 45 | 20 | 37.5 |
    | Random | 17.5 | 17.5 | 5 | 10 |

label_refit:
  command: |
    python benchmarks/labelling.py refit
  hardware: AMD EPYC, 1 thread of a busy machine, float32
  table: |
    | Labelled photos | Classes | Median | Longest |
    |---|---|---|---|
    | 50 | 36 | 0.21 | 0.25 |
    | 500 | 137 | 0.56 | 0.75 |
    | 2500 | 141 | 0.74 | 0.91 |
    | 4950 | 141 | 0.74 | 0.85 |

photo_cache:
  command: |
    python benchmarks/labelling.py cache
  hardware: AMD EPYC, 1 thread of a busy machine, float32
  table: |
    | Command | Seconds | Share of the first |
    |---|---|---|
    | first `fit` | 233.0 | |
    | then `fit` | 15.4 | 0.07 |
    | then `test` | 10.7 | 0.05 |
    | then `predict` | 11.2 | 0.05 |

int8:
  command: |
    python benchmarks/labelling.py int8
  hardware: AMD EPYC, onnxruntime 1.32
  table: |
    | Model | File, of the float32 weights, in MB | Answers changed | Largest change of a probability, in points |
    |---|---|---|---|
    | steel, 6 classes | 22.5 of 86.5 | 0 of 150 | 5.1 |
    | grocery, 12 classes | 22.6 of 86.5 | 0 of 150 | 5.6 |
