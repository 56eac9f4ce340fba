# Few-shot accuracy on miniImageNet of a Conv-4 that others have trained.
dataset: {name: mini_imagenet, holdout: [0, 0]}
evaluate: {ways: 5, metrics: u_to_u, calibration_tasks: 0}
