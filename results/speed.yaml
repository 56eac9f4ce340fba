# To update: paste the table that the command prints, set `hardware`, delete `other_settings`, and `make results`.
speed:
  command: |
    pip install easyfsl && python benchmarks/speed
  hardware: >-
    AMD EPYC with bfloat16 instructions, 2 idle cores of a virtual machine, torch 2.14.1, easyfsl 1.5.0.
    Each row is timed once, and repeats differ by up to a third
  other_settings: fsl 0.1.0, and the last block's row on one thread of an Intel Xeon at 2.6 GHz
  table: |
    | Work | Result |
    |---|---|
    | CPU: 10,000 5-way tasks from 12,000 JPEG files, Conv-4 at 84 px | 13.7 s, decoding included; easyfsl 6216 s: 453× |
    | CPU: the same on 12,000 cached features of 640 numbers | 0.60 s; easyfsl 7.3 s: 12× |
    | CPU: Conv-4 episodic training at 28 px, 60 classes of 1 + 5 images a step | 3651 images/s (2680 in float32); easyfsl 587, plain 636: 6.2× easyfsl (4.6× in float32) |
    | CPU: a CASTLE step of 24 images on ResNet-12's last block, its input cached | 0.58 s; 2.5× uncached, 5.4× the whole backbone |
    | CPU: 10,000 tasks of 351 + 160 classes, all metrics, on 640 features | 199 s, and 1.36 GB beyond the features |
    | `fsl --help`, median of 11 | 0.11 s |

time_to_accuracy:
  command: |
    python benchmarks/time_to_accuracy.py 'stages.pretrain.sizes=[32,32,32,48,48,48,48,64,64]'
  hardware: AMD EPYC that had other work, 1 thread, bfloat16. One seed. That command gave all rows but the second, and was stopped after two tries. The second is one try with the recipe's sizes, in a process of its own
  table: |
    | Sizes | Steps | CPU seconds | 5-shot U→U | S→S |
    |---|---|---|---|---|
    | 84 | 1,500 | 465 | 59.6 | 35.7 |
    | the recipe's: 32, 48, 48, 64, 84 | 1,500 | 273 | 59.2 | 35.8 |
    | 32 × 3, 48 × 4, 64 × 2, 84 | 1,500 | 260 | 58.3 | 33.9 |
    | the same | 1,875 | 315 | 58.7 | 36.6 |

embedding:
  command: |
    python benchmarks/embedding.py
  hardware: AMD EPYC (Zen 5) that had other work, 1 thread, torch 2.14.1, transformers 5.27.1
  table: |
    | Backbone | Pipeline | fsl, float32 | Same answers | fsl, bfloat16 | Same answers |
    |---|---|---|---|---|---|
    | `facebook/dinov2-small` | 4.28 | 7.57: 1.77× | 100.0% | 10.68: 2.50× | 99.3% |
    | `timm/vit_base_patch16_224.augreg_in21k` | 1.65 | 3.06: 1.85× | 99.3% | 4.97: 3.00× | 99.3% |
    | `google/siglip-base-patch16-224` | 1.59 | 3.17: 2.00× | 100.0% | 4.76: 3.00× | 99.3% |
