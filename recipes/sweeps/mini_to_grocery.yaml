# miniImageNet's backbone on the shop photos in grocery/:  fsl sweep mini_to_grocery
extends: mini_transductive.yaml
overrides:
  evaluate.dataset: {name: image_folder, root: grocery, resplit: true, min_images: 20}
  preprocess.square: stretch  # as for any own photos
