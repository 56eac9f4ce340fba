# CASTLE with the example's synthesizer and metric:  fsl run recipes/neighbours.yaml
extends: quickstart
method: {name: castle, synthesizer: neighbours}
evaluate: {metrics: [u_to_u, hm, worst_class]}
