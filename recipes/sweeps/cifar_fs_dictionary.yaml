# CASTLE's dictionary on CIFAR-FS, on validation classes:  fsl sweep cifar_fs_dictionary
recipe: castle_cifar_fs
overrides: {evaluate: {split: val, shots: 1}}
variants:
  - {name: no_bases, overrides: {method.synthesizer.size: 0}}
  - {name: small_bases}
  - name: large_bases
    overrides: {method.synthesizer.deviation: 0.3, stages.meta.lr_scale: {synthesizer: 10}}
