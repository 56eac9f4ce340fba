# Figures from scripts, by the name that a template in pages/ gives `script`.
# `other_settings` says how they were measured, where that isn't what the command does. Delete it with the old figures.
photos:
  command: |
    python benchmarks/photos.py accuracy
  hardware: &features AMD EPYC, 1 thread, with features computed in bfloat16
  table: |
    | Case | fsl | Regression | Forecast | Its mean error | Its range's width | Draws in range |
    |---|---|---|---|---|---|---|
    | Steel, even | 98.5 | 98.2 | 96.9 | 1.9 | 21.8 | 100% |
    | Steel, uneven | 96.5 | 95.3 | 93.8 | 4.1 | 36.1 | 90% |
    | Steel, added | 98.1 | 97.4 | 97.3 | 2.1 | 23.9 | 90% |
    | Tiles, even | 35.6 | 32.5 | 33.3 | 8.3 | 45.1 | 100% |
    | Tiles, uneven | 33.5 | 30.9 | 36.2 | 11.4 | 53.0 | 100% |
    | Tiles, added | 37.8 | 35.8 | 33.5 | 5.2 | 47.0 | 100% |
    | Grocery, even | 79.9 | 79.9 | 82.3 | 3.8 | 14.9 | 90% |
    | Grocery, uneven | 77.1 | 75.2 | 76.8 | 4.6 | 20.5 | 100% |
    | Grocery, added | 79.8 | 78.7 | 81.5 | 3.0 | 15.8 | 100% |
    | CIFAR-100, even | 85.5 | 85.3 | 84.5 | 1.5 | 11.4 | 100% |
    | CIFAR-100, uneven | 81.0 | 80.1 | 81.8 | 2.1 | 16.3 | 100% |
    | CIFAR-100, added | 85.4 | 83.1 | 84.4 | 1.3 | 11.9 | 100% |
    | Mean of those | 74.0 | 72.7 | 73.5 | 4.1 | 26.5 | 97.5% |
    | Tiles, with a `group` column, even | 35.6 | 32.5 | 36.0 | 8.7 | 45.3 | 100% |
    | Tiles, with a `group` column, uneven | 33.8 | 30.9 | 38.1 | 11.3 | 53.0 | 100% |
    | Tiles, with a `group` column, added | 37.7 | 35.8 | 35.4 | 3.3 | 47.7 | 100% |

photos_grown:
  command: |
    python benchmarks/photos.py accuracy
  hardware: *features
  table: |
    | Photos of each added class | In the end | Without the gallery | The old classes' loss at an addition | `add`'s forecast of it | The most that one class lost |
    |---|---|---|---|---|---|
    | 10 | 98.5 | 97.8 | 0.4 | 0.8 | 7.5 |
    | 5 | 97.5 | 97.3 | 0.5 | 0.7 | 10.0 |

photos_commands:
  command: |
    python benchmarks/photos.py accuracy
  hardware: *features
  table: |
    | | Grocery | CIFAR-100 |
    |---|---|---|
    | Accuracy / mean confidence | 83.5 / 81.9 | 88.8 / 88.7 |
    | Recall of 6 classes that are added from 3 photos / `fit`'s forecast of it | 65.8 / 81.3 | 73.8 / 78.5 |
    | AUROC for the other classes' photos: by familiarity / by probability | 79.0 / 67.6 | 85.7 / 82.6 |
    | `--reject 0.1` turns away: known photos / strangers | 14.6 / 57.0 | 9.4 / 55.7 |
    | After correcting one mistake a class, those that stay right | 91.9 | 96.5 |
    | Points that the other photos gain by it | 2.6 | 0.0 |
    | With 5% of labels flipped, the share of flipped ones among as many top suspects | 96.3 | 93.3 |

backbones:
  command: |
    python benchmarks/photos.py backbones --draws 3
  hardware: *features
  table: |
    | Mean recall / its forecast | Steel | Tiles | Grocery |
    |---|---|---|---|
    | `facebook/dinov2-small`: the default | 97.0 / 96.9 | 42.8 / 39.6 | 82.0 / 82.7 |
    | `resnet18.a1_in1k` | 97.2 / 93.6 | 30.7 / 22.6 | 74.6 / 77.9 |

tiles:
  command: |
    python benchmarks/tiles.py FOLDER
  hardware: &epyc AMD EPYC, 1 thread
  other_settings: the method `centred_cosine` as the head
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

precision:
  command: |
    fsl run castle_omniglot stages.meta.sampler.shots=1 --out RUN && fsl eval RUN precision=float32
    OMP_NUM_THREADS=1 fsl sweep quickstart 'stages.meta={lr: 0.01, sampler: {ways: 24, shots: 1, seen_queries: 128}}' --grid precision=bfloat16,float32 --seeds 0,1
  hardware: AMD EPYC with bfloat16 instructions, 2 idle cores, torch 2.14.1
  table: |
    | Recipe | bfloat16 | float32 |
    |---|---|---|
    | `castle_omniglot`, one model | 86.36 ± 0.19 | 86.30 ± 0.19 |
    | `quickstart`, trained in each | 66.1, seed sd 1.8 | 66.6, seed sd 1.0 |

fit_scale:
  command: |
    python benchmarks/fit_scale.py
  hardware: AMD EPYC that had other work, 1 thread
  table: |
    | Command | CPU seconds | Peak memory |
    |---|---|---|
    | `fit`, 10,000 / 100,000 photos | 21 / 125 | 1.1 / 1.6 GB |
    | `add`, a class of 3 to the model of 100,000 | 16 | 1.7 GB |
    | `add`, 5,000 classes of 3 to the model of 10,000 | 39 | 1.3 GB |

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
  table: |
    | Data | Exact groups | Across splits | Near pairs | Across splits |
    |---|---|---|---|---|
    | `mini_imagenet` | 8 | 7 | 10 | 4 |
    | `cifar_fs` | 26 | 21 | 267 | 88 |

dictionary:
  command: |
    python benchmarks/dictionary.py SWEEP_FOLDER
  hardware: that of the sweep
  table: |
    | Bases | Residual's length, of the prototype's | Shared part | Bases in use, of 128 | Fake-novel U→U |
    |---|---|---|---|---|
    | small | 0.06% | 100.0% | 127.9 | 99.5 |
    | large | 92% | 100.0% | 1.0 | 96.7 |
    | fast | 83% | 100.0% | 1.0 | 96.7 |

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
    | steel, uneven | 88.4 / 68.9 (+19.5 ± 3.9) | 97.3 / 89.5 (+7.8 ± 1.9) | +3.8 ± 1.4 | 85.5 |
    | tiles, as it is | 18.9 / 24.2 (−5.3 ± 2.4) | 30.2 / 30.0 (+0.2 ± 2.2) | +3.3 ± 2.1 | 25.9 |
    | tiles, uneven | 25.0 / 25.2 (−0.2 ± 2.2) | 34.3 / 31.3 (+3.0 ± 2.6) | +6.2 ± 2.3 | 25.5 |
    | grocery, as it is | 58.4 / 53.3 (+5.1 ± 1.3) | 68.1 / 65.6 (+2.6 ± 1.4) | +3.1 ± 1.1 | 59.3 |
    | grocery, uneven | 56.0 / 48.2 (+7.8 ± 1.5) | 65.2 / 63.6 (+1.6 ± 1.0) | +1.4 ± 0.9 | 62.7 |
    | CIFAR-100, as it is | 71.2 / 59.1 (+12.2 ± 1.9) | 75.7 / 75.2 (+0.5 ± 1.3) | −1.2 ± 0.8 | 59.4 |
    | CIFAR-100, uneven | 62.4 / 54.0 (+8.4 ± 3.2) | 73.8 / 71.9 (+1.9 ± 0.9) | +2.4 ± 1.4 | 69.3 |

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

names_in_fit:
  command: |
    python benchmarks/names.py blend
  hardware: *features
  table: |
    | Classes × photos | Names | Photos | Both | Gain | `sku7013` | Random letters | Half by name alone | Thirds |
    |---|---|---|---|---|---|---|---|---|
    | Grocery, 40 × 2 | 76.5 | 88.7 | 89.0 | +0.3 ± 0.8 | 88.7 | 88.6 | 80.0 | 80.2 |
    | Grocery, 5 × 2 | 95.5 | 98.5 | 98.0 | -0.5 ± 0.4 | 98.5 | 98.5 | 95.0 | 93.3 |
    | Grocery, 40 × 1 | 78.7 | 80.8 | 84.5 | +3.8 ± 2.9 | 80.8 | 80.7 | 77.8 | 70.7 |
    | Grocery, 40 × 5 | 78.7 | 93.2 | 92.2 | -0.9 ± 0.4 | 93.2 | 93.2 | 82.5 | 83.5 |
    | CIFAR-100, 40 × 2 | 80.8 | 67.9 | 82.3 | +1.5 ± 0.5 | 68.0 | 68.0 | 81.6 | 75.4 |
    | CIFAR-100, 5 × 2 | 93.0 | 87.0 | 94.7 | +1.8 ± 0.5 | 87.0 | 87.1 | 92.8 | 89.3 |
    | CIFAR-100, 40 × 1 | 82.7 | 58.6 | 82.5 | -0.2 ± 0.3 | 58.7 | 58.9 | 82.8 | 70.2 |
    | CIFAR-100, 40 × 5 | 82.7 | 81.0 | 85.3 | +2.6 ± 0.8 | 81.0 | 81.0 | 83.2 | 80.8 |

backbone_choice:
  command: |
    python benchmarks/names.py backbones
  hardware: AMD EPYC, 1 thread, float32
  table: |
    | Set | DINOv2-small | SigLIP, with names | Chosen |
    |---|---|---|---|
    | Steel | 96.9 / 93.8 | 93.0 / 87.5 | DINOv2-small |
    | Grocery | 85.3 / 84.4 | 96.3 / 98.4 | SigLIP |

lora:
  command: |
    python benchmarks/lora.py runs/lora
  hardware: AMD EPYC, 1 thread, bfloat16, torch 2.14.1, peft 0.22.0
  table: |
    | Photos | Rate | Classes | Frozen | LoRA | Gain |
    |---|---|---|---|---|---|
    | steel | 0.0005 | all | 97.2 ± 1.7 | 97.5 ± 2.0 | +0.3 ± 1.5 |
    | steel | 0.0005 | trained on | 97.5 ± 2.0 | 97.6 ± 2.0 | +0.1 ± 0.6 |
    | steel | 0.0005 | added | 96.7 ± 3.3 | 97.2 ± 3.9 | +0.6 ± 3.7 |
    | grocery | 0.002 | all | 62.8 ± 4.8 | 74.9 ± 10.9 | +12.2 ± 10.8 |
    | grocery | 0.002 | trained on | 66.2 ± 5.4 | 78.5 ± 10.4 | +12.3 ± 10.4 |
    | grocery | 0.002 | added | 52.5 ± 10.0 | 64.3 ± 16.1 | +11.8 ± 15.4 |
