# FRN on miniImageNet:  fsl run frn_mini
extends: base/mini_meta.yaml
method: {name: frn}
