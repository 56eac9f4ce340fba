# What `fsl fit` uses. This is not a recipe.
backbone: vit_small_patch14_dinov2.lvd142m
sizes:  # where a backbone's published input size is too slow for a CPU
  vit_small_patch14_dinov2.lvd142m: 224
preprocess: {crop: 1}  # the whole square, so that an exported model's caller only has to resize
# Candidates need no training, and take the backbone's features as they are. A tie goes to the first.
methods:
  - &whitened
    {name: centred_cosine, seen_images: null, power: 0.75, whiten: true, shrinkage: 0.5, prior: 10}
  - {<<: *whitened, refine_steps: 30}
  - {<<: *whitened, shrinkage: 0.3}
  - {<<: *whitened, shrinkage: 0.8}
  - {<<: *whitened, prior: 0}
  - {name: centred_cosine, seen_images: null}
