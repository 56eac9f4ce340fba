# RelationNet under GCR's protocols on Omniglot:  fsl run relationnet_joint_omniglot
# Each pair of an image and a class costs a pass of the relation module. So, unlike the other joint
# recipes, this has unrotated classes and one draw.
extends: relationnet_omniglot.yaml
dataset: {holdout: [2, 3]}
stages:
  meta: {novel: true, sampler: {shots: 1}, select: null}
evaluate: {shots: 1, evaluations: [episodic, all_classes]}
