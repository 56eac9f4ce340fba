# FRN on miniImageNet:  fsl run recipes/frn_mini.yaml
extends: base/mini_meta.yaml
method: {name: frn}
