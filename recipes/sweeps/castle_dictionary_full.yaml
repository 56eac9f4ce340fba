# What CASTLE's dictionary adds, on validation classes, on a GPU:  fsl sweep castle_dictionary_full
recipe: castle_mini
overrides: {evaluate: {split: val, ways: 5, shots: 1}, stages.meta.sampler.shots: 1}
variants:
  - {name: no_bases, overrides: {method.synthesizer.size: 0}}
  - {name: small_bases}
  - {name: large_bases, overrides: {method.synthesizer.deviation: 0.3}}
  - name: fast_bases
    overrides: {method.synthesizer.deviation: 0.3, stages.meta.lr_scale: {synthesizer: 10}}
