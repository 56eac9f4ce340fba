"""What to write in place of a spelling that is refused. CHANGELOG.md lists them too."""

_LIST = "Name it in evaluate.evaluations, as in [episodic, {}]."
_STEP = "It is an option of the schedule: write schedule: {{name: step, {}: ...}}."

SETTINGS = {
    ("dataset", "rules"): "Leave it out. A stored run keeps the rules that it began with.",
    ("evaluate", "all_classes"): _LIST.format("all_classes"),
    ("evaluate", "later_classes"): _LIST.format("later_classes"),
    ("evaluate", "seen_from_shots"): _LIST.format("{name: seen_from_shots, tasks: 100}"),
    ("stages", "decay"): _STEP.format("factor"),
    ("stages", "decay_every"): _STEP.format("every"),
    ("stages", "arguments"): "timm's own optimizers take it: name one such as timm/adamw.",
}
"""By a recipe's section, and the option's name."""
COMPONENTS = {
    ("optimizer", "adam"): "Write adamw for AdamW, which this name once meant, or timm/adam for "
    "plain Adam.",
}
"""By kind and name."""
IMPORTS = {
    "added": "Give the option its plain default: `= 0` for `= added(0)`.",
    "Listing": "Use the functions of fsl_core.data, such as class_folders.",
}
METHOD_MEMBERS = {
    "cacheable": "tags = Tags(cacheable=...)",
    "is_generalized": "tags = Tags(generalized=...)",
}
