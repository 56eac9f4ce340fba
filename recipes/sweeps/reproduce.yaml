# Other people's weights, from checkpoints/ in FSL_DATA, with no training:  fsl sweep reproduce
overrides: {precision: float32}
variants:
  - name: cec
    recipe: base/published_resnet20
    overrides:
      backbone.weights: &cec $FSL_DATA/checkpoints/cec-resnet20.pth
      method: {name: teen, shift: 0, seen_images: null}
  # CASTLE with no dictionary scores by cosine: to the head's rows, and to the new classes' means.
  - name: cec_head
    recipe: base/published_resnet20
    overrides: {backbone.weights: *cec, method: {name: castle, synthesizer: {size: 0}}}
  - name: protonet
    recipe: base/published_conv4
    overrides:
      backbone: {name: conv4, weights: $FSL_DATA/checkpoints/protonet-conv4-5shot.pth}
      method: {name: protonet, seen_images: 1}
      evaluate.shots: 5
  - name: relationnet
    recipe: base/published_conv4
    overrides:
      backbone:
        name: relationnet_conv4
        weights:
          - $FSL_DATA/checkpoints/relationnet-encoder-1shot.pth
          - $FSL_DATA/checkpoints/relationnet-relation-1shot.pth
      preprocess: {mean: 0.92206, std: 0.08426}  # Omniglot's, which its authors kept
      method: {name: relationnet, padding: false, seen_images: 1}
      evaluate: {shots: 1, tasks: 1000}
