# MatchingNet on Omniglot:  fsl run recipes/matchingnet_omniglot.yaml
extends: base/omniglot_meta.yaml
method: {name: matchingnet}
