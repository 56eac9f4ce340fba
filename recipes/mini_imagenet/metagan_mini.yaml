# MetaGAN on miniImageNet:  fsl run metagan_mini
extends: relationnet_mini.yaml
method: {name: metagan, generator_width: 64}
stages:
  meta: {momentum: 0.5}
