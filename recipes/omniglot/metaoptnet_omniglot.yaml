# MetaOptNet on Omniglot:  fsl run recipes/metaoptnet_omniglot.yaml
extends: base/omniglot_meta.yaml
method: {name: metaoptnet, svm_steps: 40}
