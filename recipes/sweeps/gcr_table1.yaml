# GCR's Table 1, few-shot accuracy on Omniglot:  fsl sweep gcr_table1
overrides: {evaluate.metrics: u_to_u, evaluate.all_classes: false}
variants:
  - {name: protonet, recipe: protonet_omniglot}
  - name: gcr
    recipe: gcr_omniglot
    grid: {"evaluate.shots, stages.meta.sampler.shots": [1, 5]}
  - {name: matchingnet, recipe: matchingnet_omniglot}
  - {name: maml, recipe: maml_omniglot}
  - {name: relationnet, recipe: relationnet_omniglot}
