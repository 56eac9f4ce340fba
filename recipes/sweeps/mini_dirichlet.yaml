# The same with uneven classes, as they are in use:  fsl sweep mini_dirichlet
extends: mini_transductive.yaml
overrides: {evaluate.sampler: dirichlet}
