# Transductive methods on miniImageNet, with uneven classes:  fsl sweep mini_dirichlet
extends: mini_transductive.yaml
overrides: {evaluate.sampler: dirichlet}
