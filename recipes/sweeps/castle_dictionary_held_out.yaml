# CASTLE's dictionary and its controls, trained on held-out images:  fsl sweep castle_dictionary_held_out
# Each learning rate is the best of three on the validation classes: 3e-5, 1e-4 and 3e-4,
# or for the shared vector 1e-5, 1e-4 and 1e-3.
recipe: castle_held_out_mini
overrides: {stages.pretrain.skip_if_loaded: true}
variants:
  - {name: paper}
  - {name: attention, overrides: {method.synthesizer.form: attention}}
  - name: shared_vector  # with one basis, every class gets the same vector
    overrides: {method.synthesizer.size: 1, stages.meta.lr: 1e-5}
  - {name: no_bases, overrides: {method.synthesizer.size: 0}}
seeds: [0, 1, 2]
