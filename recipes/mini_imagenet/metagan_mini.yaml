# MetaGAN on miniImageNet:  fsl run recipes/metagan_mini.yaml
extends: relationnet_mini.yaml
method: {name: metagan, generator_width: 64}
stages:
  meta: {momentum: 0.5}
