# The tables of docs/results/, by sweep. A row lists the published figure for each column, or nothing.
# A table that names a `sweep` shows other columns of that one's runs. `quoted` systems are in no sweep.
castle_table1:
  columns: &table1
    1-shot HM cal.: test/5w1s/hm_calibrated
    5-shot HM cal.: test/5w5s/hm_calibrated
    1-shot HM: test/5w1s/hm
    5-shot HM: test/5w5s/hm
    1-shot U→U: test/5w1s/u_to_u
    5-shot U→U: test/5w5s/u_to_u
  rows:
    best:
    whitened_views:
    centred_cosine:
    castle: [64.72, null, 64.29, 75.79, 63.06, 79.33]
    castle_last_block:
    acastle_last_block:
    protonet_last_block:
    mc_protonet_last_block:
    castle_frozen:
    dfsl: [61.53, null, 59.96, 72.42, null, null]
    ifsl:
    l2ml: [60.42, null, 2.98, 1.12, null, null]
    mc_knn: [54.91, null, 0.0, 0.0, null, null]
    mc_protonet: [59.92, null, 0.0, 0.0, null, null]
    protonet: [62.23, null, 27.73, 68.99, 61.4, 76.56]
castle_table1_accuracy:
  sweep: castle_table1
  columns:
    1-shot acc: test/5w1s/acc
    1-shot Δ: test/5w1s/delta
    5-shot acc: test/5w5s/acc
    5-shot Δ: test/5w5s/delta
  rows:
    best:
    whitened_views:
    centred_cosine:
    castle: [66.48, 9.94, 76.25, 8.14]
    castle_last_block:
    acastle_last_block:
    protonet_last_block:
    mc_protonet_last_block:
    castle_frozen:
    dfsl: [61.0, 13.28, 72.84, 10.58]
    ifsl: [54.95, 11.84, 63.04, 10.66]
    l2ml: [46.25, 27.49, 45.81, 35.53]
    mc_knn: [46.96, 27.19, 45.5, 38.45]
    mc_protonet: [45.21, 30.72, 45.52, 38.94]
    protonet: [53.93, 22.09, 72.64, 11.41]
castle_table1_map:
  sweep: castle_table1
  columns:
    AUSUC: test/5w1s/ausuc
    S→S∪U MAP: test/5w1s/s_to_su_map
    U→S∪U MAP: test/5w1s/u_to_su_map
    HM of MAP: test/5w1s/hm_map
    HM of MAP cal.: test/5w1s/hm_map_calibrated
  rows:
    castle: [null, 83.89, 73.3, 77.97, 77.94]
    castle_last_block:
    castle_frozen:
    dfsl: [null, null, null, null, 75.93]
    ifsl:
    l2ml: [null, null, null, null, 75.82]
    mc_knn: [null, null, null, null, 66.93]
    centred_cosine:
    whitened_views:
castle_tables_a8_to_a15:
  columns:
    10-way HM: test/10w1s/hm
    10-way HM cal.: test/10w1s/hm_calibrated
    10-way HM of MAP: test/10w1s/hm_map
    15-way HM: test/15w1s/hm
    15-way HM cal.: test/15w1s/hm_calibrated
    15-way HM of MAP: test/15w1s/hm_map
  rows:
    castle: [52.67, 52.84, 69.12, 45.65, 46.04, 63.1]
    castle_last_block:
    castle_frozen:
    dfsl: [null, null, null, 42.42, 43.85, 58.52]
    ifsl:
    l2ml: [null, null, null, 0.41, 42.34, 22.04]
    mc_knn: [0.0, null, null, 0.0, 38.94, 2.9]
    centred_cosine:
castle_table1_conv4:
  columns: *table1
  rows:
    best:
    whitened_views:
    centred_cosine:
    castle:
    castle_frozen:
    dfsl:
    ifsl:
    l2ml:
    mc_knn:
    mc_protonet:
    protonet:
castle_table2:
  columns:
    S→S: test/20w1s/s_to_s
    1-shot U→U: test/20w1s/u_to_u
    5-shot U→U: test/20w5s/u_to_u
    1-shot HM: test/20w1s/hm
    5-shot HM: test/20w5s/hm
    1-shot HM cal.: test/20w1s/hm_calibrated
    5-shot HM cal.: test/20w5s/hm_calibrated
  rows:
    best:
    whitened_views:
    centred_cosine:
    castle: [91.23, 33.42, 52.95, 40.73, 57.78, null, null]
    castle_last_block:
    acastle_last_block:
    protonet_last_block:
    mc_protonet_last_block:
    castle_frozen:
    dfsl: [90.35, 30.03, 49.1, 38.07, 55.54, null, null]
    ifsl:
    l2ml: [90.99, 27.79, 43.42, 1.27, 2.38, null, null]
    mc_knn: [90.99, 27.91, 50.98, 0.0, 0.0, null, null]
    mc_protonet: [90.39, 30.89, 51.76, 0.0, 0.0, null, null]
    protonet: [87.03, 30.54, 51.64, 24.81, 55.9, null, null]
castle_table3:
  columns:
    S→S: test/160w1s/s_to_s
    1-shot U→U: test/160w1s/u_to_u
    5-shot U→U: test/160w5s/u_to_u
    1-shot HM: test/160w1s/hm
    5-shot HM: test/160w5s/hm
  rows:
    best:
    castle: [59.96, 14.86, 28.55, 17.89, 29.96]
    dfsl: [62.23, 14.56, 28.35, 12.6, 19.29]
    mc_knn: [63.92, 12.37, 25.7, 0.01, 0.01]
    mc_protonet: [57.74, 12.84, 26.89, 0.0, 0.0]
    protonet: [54.6, 12.98, 27.0, 6.84, 28.66]
castle_table4:
  columns: &few_shot {1-shot U→U: test/5w1s/u_to_u, 5-shot U→U: test/5w5s/u_to_u}
  rows:
    castle: [63.06, 79.33]
    protonet: [61.4, 76.56]
    feat: [62.96, 78.49]
    metaoptnet: [62.64, 78.63]
    leo: [61.76, 77.59]
    prototypes:
    castle_last_block:
    protonet_last_block:
    feat_last_block:
castle_table5:
  columns: *few_shot
  rows:
    castle: [69.06, 83.99]
    protonet: [53.31, 72.69]
    relationnet: [54.48, 71.32]
    metaoptnet: [65.99, 81.56]
    leo: [66.33, 81.44]
castle_figure_a8: &castle_figure_a8
  columns: &one_shot
    U→U: test/5w1s/u_to_u
    HM: test/5w1s/hm
    HM cal.: test/5w1s/hm_calibrated
  rows: {size=0: , size=64: , size=128: , size=256: }
castle_figure_a8_held_out:
  columns: *one_shot
  rows: {size=0: , size=1: , size=16: , size=64: , size=128: , size=256: }
castle_table_a6:
  columns: {U→U: test/5w5s/u_to_u, HM: test/5w5s/hm}
  rows:
    average=pre: [79.34, 75.59]
    average=post: [79.36, 75.32]
castle_table_a7:
  columns: *one_shot
  rows:
    classifiers=1: [null, 62.81, null]
    classifiers=64: [null, 64.02, null]
    classifiers=128: [null, 64.29, null]
    classifiers=256: [null, 64.88, null]
    classifiers=512: [null, 63.99, null]
castle_figure_a9: &castle_figure_a9
  columns:
    From 1 shot: test/seen1s/from_shots
    From 5 shots: test/seen5s/from_shots
    Many-shot: test/5w1s/s_to_s
  rows: {castle: , castle_few_shot_loss: , protonet: , mc_knn: }
castle_dictionary: &castle_dictionary
  columns: &validation {U→U: val/5w1s/u_to_u, HM: val/5w1s/hm, HM cal.: val/5w1s/hm_calibrated}
  rows: &bases {no_bases: , small_bases: , large_bases: , fast_bases: }
castle_dictionary_held_out:
  columns:
    1-shot HM cal.: test/5w1s/hm_calibrated
    5-shot HM cal.: test/5w5s/hm_calibrated
    1-shot U→U: test/5w1s/u_to_u
    5-shot U→U: test/5w5s/u_to_u
  rows: {paper: , attention: , shared_vector: , no_bases: }
cifar_fs_dictionary: {columns: *validation, rows: *bases}
gcr_table1:
  columns:
    5-way 1-shot: test/5w1s/u_to_u
    5-way 5-shot: test/5w5s/u_to_u
    20-way 1-shot: test/20w1s/u_to_u
    20-way 5-shot: test/20w5s/u_to_u
  rows:
    gcr: [99.72, 99.9, 99.63, 99.32]
    protonet: [98.8, 99.7, 96.0, 98.9]
    pretraining:
    matchingnet: [97.9, 98.7, 93.5, 98.7]
    maml: [98.7, 99.9, 95.8, 98.9]
    relationnet: [99.6, 99.8, 97.6, 99.1]
    apl: [97.9, 99.9, 97.2, 97.6]
    map_dlm: [98.8, 99.6, 95.4, 98.6]  # GCR's table has the middle two the other way round
    mmn: [99.28, 99.77, 97.16, 98.93]
    metagan: [99.67, 99.86, 97.64, 99.21]
    meta_lstm:
    leo:
gcr_table2:
  columns: *few_shot
  rows:
    gcr: [null, 72.34]
    gcr_1_shot: [53.21, null]
    gcr_1_shot_after_protonet:
    protonet: [49.42, 68.2]
    matchingnet: [43.56, 55.31]
    maml: [48.7, 63.11]
    relationnet: [50.44, 65.32]
    meta_lstm: [43.44, 60.6]
    map_dlm: [50.28, 63.7]
    mmn: [53.37, 66.97]
    metagan: [52.71, 68.63]
    protonet_last_block:
    matchingnet_last_block:
gcr_table3:
  columns: &all_classes {acc_a: test/all5s/acc_a, acc_b: test/all5s/acc_b, acc_n: test/all5s/acc_n}
  rows:
    gcr: [39.14, 46.32, 12.98]
    protonet: [31.17, 39.53, 0.52]
    matchingnet: [26.98, 33.54, 0.75]
    relationnet: [32.48, 40.24, 1.42]
gcr_table3_calibrated:
  sweep: gcr_table3
  columns:
    acc_a cal.: test/all5s/acc_a_calibrated
    acc_b cal.: test/all5s/acc_b_calibrated
    acc_n cal.: test/all5s/acc_n_calibrated
    AUSUC: test/all5s/ausuc
  rows: {gcr: , protonet: , matchingnet: , relationnet: }
gcr_table4:
  columns: &later_classes {acc_a: test/later5s/acc_a, acc_b: test/later5s/acc_b, acc_n: test/later5s/acc_n}
  rows:
    gcr: [30.36, 40.2, 12.6]
    protonet: [26.8, 31.62, 1.07]
gcr_figure3: &gcr_figure3
  columns: {5-shot U→U: test/5w5s/u_to_u, acc_a: test/all5s/acc_a, acc_n: test/all5s/acc_n}
  rows: {B: , B+S1: , B+S1+S2: , B+R: , B+S1+R: , B+S1+S2+R: }
gcr_table2_full: {columns: *few_shot, rows: {gcr: , gcr_1_shot: }}
gcr_table3_full: {columns: *all_classes, rows: {gcr: , protonet: , matchingnet: , relationnet: }}
gcr_table4_full: {columns: *later_classes, rows: {gcr: , protonet: }}
gcr_figure3_full: *gcr_figure3
castle_figure_a8_full: *castle_figure_a8
castle_figure_a9_full: *castle_figure_a9
castle_dictionary_full: *castle_dictionary
castle_table_a6_full: {columns: {U→U: test/5w5s/u_to_u, HM: test/5w5s/hm}, rows: {average=pre: , average=post: }}
castle_table_a7_full:
  columns: *one_shot
  rows: {classifiers=1: , classifiers=64: , classifiers=128: , classifiers=256: , classifiers=512: }
mini_best:
  columns: &headline
    1-shot HM cal.: test/5w1s/hm_calibrated
    5-shot HM cal.: test/5w5s/hm_calibrated
    1-shot U→U: test/5w1s/u_to_u
    5-shot U→U: test/5w5s/u_to_u
  rows: &rivals {best: , centred_cosine: , castle: }
omniglot_best: {columns: *headline, rows: *rivals}
cifar_fs_best: {columns: *headline, rows: *rivals}
cifar_fs:
  columns: &generalized
    <<: *headline
    1-shot HM: test/5w1s/hm
    5-shot HM: test/5w5s/hm
  rows:
    whitened_views:
    centred_cosine:
    castle:
    dfsl:
    protonet: [null, null, 55.5, 72.0, null, null]
    gcr:
cifar_fs_all_classes:
  sweep: cifar_fs
  columns:
    1-shot acc_b: test/all1s/acc_b
    1-shot acc_n: test/all1s/acc_n
    5-shot acc_b: test/all5s/acc_b
    5-shot acc_n: test/all5s/acc_n
  rows: {gcr: }
omniglot:
  columns: *generalized
  rows:
    castle:
    acastle:
    centred_cosine:
    dfsl:
    ifsl:
    l2ml:
    mc_knn:
    mc_protonet:
    matchingnet:
    relationnet:
    feat:
    metaoptnet:
    maml:
omniglot_joint:
  columns: {acc_a: test/all1s/acc_a, acc_b: test/all1s/acc_b, acc_n: test/all1s/acc_n}
  rows: {protonet: , gcr: , matchingnet: }
mini_transductive:
  columns: *few_shot
  rows:  # from easyfsl's README
    centred_cosine: [63.6, 80.5]
    finetune: [63.3, 80.5]
    bd_cspn: [69.8, 82.2]
    laplacian_shot: [69.8, 82.3]
    tim: [74.3, 84.2]
    alpha_tim:
    pt_map: [76.1, 84.2]
    oslo:
mini_dirichlet:
  columns: *few_shot
  rows:  # Veilleux et al. 2021
    centred_cosine: [63.0, 80.1]
    finetune:
    bd_cspn: [67.0, 80.2]
    laplacian_shot: [65.4, 81.6]
    tim: [67.3, 79.8]
    alpha_tim: [67.4, 82.5]
    pt_map: [60.1, 67.1]
    oslo:
mini_cross_domain: &other_domain
  columns: *few_shot
  rows:
    {centred_cosine: , finetune: , bd_cspn: , laplacian_shot: , tim: , alpha_tim: , pt_map: , oslo: }
mini_to_grocery: *other_domain
mini_open_set:
  columns:
    1-shot U→U: test/open5w1s/u_to_u
    1-shot AUROC: test/open5w1s/auroc
    5-shot U→U: test/open5w5s/u_to_u
    5-shot AUROC: test/open5w5s/auroc
  rows: {centred_cosine: , protonet: , oslo: }
reproduce:
  columns: {5-way 1-shot: test/5w1s/u_to_u, 5-way 5-shot: test/5w5s/u_to_u, First session: test/session0/acc, Last session: test/sessions/last}
  rows:
    cec:
    cec_head: [null, null, 74.55, null]
    protonet: [null, 67.0, null, null]
    relationnet: [50.44, null, null, null]
fscil_cifar100:
  columns:
    <<: &sessions
      Last: test/sessions/last
      Average: test/sessions/average
      Last HM: test/sessions/last_hm
      Last, base classes: test/session8/acc_base
      Last, new classes: test/session8/acc_new
    Last, cal.: test/sessions/last_calibrated
    Last HM, cal.: test/sessions/last_hm_calibrated
  rows:
    best:
    best_without_covariance:
    nearest_mean:
    teen: [52.64, 63.1, null, null, null, null, null]
    fecam:
    ranpac:
    castle:
  quoted:
    SAVC: [53.12, 63.63, null, null, null, null, null]
    NC-FSCIL, with a ResNet-12: [56.11, 67.5, 42.0, 73.98, 29.3, null, null]
fscil_cifar100_sgd:
  columns: *sessions
  rows: {teen: [52.64, 63.1, null, null, null], nearest_mean: , fecam: , ranpac: }
  quoted:
    CEC's cosine baseline: [47.7, null, null, null, null]  # read off its authors' plot
fscil_cifar100_full: {columns: *sessions, rows: {teen: , nearest_mean: , fecam: , ranpac: }}
fscil_cifar100_pretrained: &frozen_vit
  columns: *sessions
  rows: {best: , nearest_mean: , teen: , fecam: , ranpac: , castle: }
  quoted:
    PriViLege: [86.06, 88.08, null, null, null]
fscil_cifar100_vit: *frozen_vit
names:
  columns:
    0 shots: test/unseen0s/acc
    1 shot: test/unseen1s/acc
    4 shots: test/unseen4s/acc
    16 shots: test/unseen16s/acc
  rows:
    blend, cifar100:
    tip_adapter, cifar100:
    linear_probe, cifar100:
    zero_shot, cifar100:
    blend, grocery:
    tip_adapter, grocery:
    linear_probe, grocery:
    zero_shot, grocery:
fscil_cifar100_in21k:
  <<: *frozen_vit
  quoted:
    PriViLege: [86.06, 88.08, null, null, null]
    ASP: [86.7, null, null, null, null]
