# MetaOptNet on Omniglot:  fsl run metaoptnet_omniglot
extends: base/omniglot_meta.yaml
method: {name: metaoptnet, svm_steps: 40}
