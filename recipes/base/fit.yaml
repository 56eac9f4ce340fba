# What `fsl fit` uses. This is not a recipe.
backbone: facebook/dinov2-small
preprocess:
  value_range: full  # unless a training image has more than 8 bits
backbones:
  facebook/dinov2-small:  # spelt out, so that --weights needs no network
    preprocess: {size: 224}
    options:
      config:
        {model_type: dinov2, hidden_size: 384, num_hidden_layers: 12, num_attention_heads: 6,
         mlp_ratio: 4, patch_size: 14, layerscale_value: 1.0, layer_norm_eps: 1e-6}
  vit_small_patch14_dinov2.lvd142m:
    preprocess: {size: 224}  # its own 518 is too slow for a CPU
# Candidates need no training, take the backbone's features as they are, and make each new class's
# classifier from its own shots alone. They have `restrict`, as centred_cosine does. A tie goes to the first.
methods:
  - &whitened
    {name: centred_cosine, seen_images: null, power: 0.75, whiten: true, shrinkage: 0.5, prior: 10}
  - {<<: *whitened, refine_steps: 30}
  - {<<: *whitened, shrinkage: 0.3}
  - {<<: *whitened, shrinkage: 0.8}
  - {<<: *whitened, prior: 0}
  - {name: centred_cosine, seen_images: null}
