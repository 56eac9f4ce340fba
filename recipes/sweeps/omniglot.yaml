# Every inductive method on Omniglot:  fsl sweep omniglot
variants:
  - {name: castle, recipe: castle_omniglot}
  - {name: centred_cosine, recipe: centred_cosine_omniglot}
  - {name: mc_knn, recipe: mc_knn_omniglot}
  - {name: dfsl, recipe: dfsl_omniglot}
  - {name: ifsl, recipe: ifsl_omniglot}
  - {name: l2ml, recipe: l2ml_omniglot}
  - {name: mc_protonet, recipe: mc_protonet_omniglot}
  - {name: matchingnet, recipe: matchingnet_omniglot}
  - {name: feat, recipe: feat_omniglot}
  - {name: metaoptnet, recipe: metaoptnet_omniglot}
  - {name: acastle, recipe: acastle_omniglot}
  - {name: maml, recipe: maml_omniglot}
  - {name: relationnet, recipe: relationnet_omniglot}
