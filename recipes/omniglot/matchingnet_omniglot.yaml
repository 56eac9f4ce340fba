# MatchingNet on Omniglot:  fsl run matchingnet_omniglot
extends: base/omniglot_meta.yaml
method: {name: matchingnet}
