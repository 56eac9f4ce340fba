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
