"""Migrations of a run's recipe.yaml."""

from pathlib import Path
from typing import Any

from fsl_core.components.registry import Registry, installed
from fsl_core.errors import UserError
from fsl_core.migrations import datasets

Section = dict[str, Any]

STAGE: Section = {
    "augmentations": [],
    "last_blocks": None,
    "cache": None,
    "views": 0,
    "per_class": None,
    "held_out": 0,
    "skip_if_loaded": False,
    "sizes": [],
    "seed": None,
}
SELECT: Section = {"keep": "best"}
PREPROCESS: Section = {
    "order": "rgb",
    "interpolation": "bicubic",
    "background": "white",
    "value_range": None,
    "to_srgb": False,
    "tiff_alpha": "always",
    "jpeg2000": "scaled",
}
BACKBONES: dict[str, Section] = {
    "HuggingFace": {"raw_summary": True},
    "TimmModel": {"patch_tokens": False, "pooling": "token"},
}
METHODS: dict[str, Section] = {
    "gcr": {"augment_base": True},
    "castle": {"balance": False, "novel_share": None},
    "acastle": {"balance": False, "novel_share": None},
    "apl": {"mask_unrecalled": False},
    "maml": {"statistics": "running"},
    "meta_lstm": {"statistics": "running"},
    "relationnet": {"padding": True, "loss": "squared"},
    "metagan": {"padding": True, "loss": "cross_entropy"},
    "whitened_views": {"covariance": 0.0, "boost": 1.0, "upside_down": False},
    "moment_pretraining": {"upside_down": False, "attraction": 0.0},
}
AUGMENTATIONS = {"cutout": {"fill": "mean"}}
EVALUATIONS = {"all_classes": {"bias": None}, "later_classes": {"bias": None}}
"""These have the value of each option that fsl 0.1 left out of its files."""
OPTIMIZERS = {"adam": "adamw", "adamw": "timm/adamw"}
STEP_OPTIONS = {"decay": "factor", "decay_every": "every"}
FLAGS = ("all_classes", "later_classes", "seen_from_shots")


def upgrade_1_to_2(recipe: Section, folder: Path) -> Section:
    """Spell out every option that format 1 left to its default, and rename what has moved."""
    evaluate: Section = {"dataset": None} | _respell_evaluate(recipe["evaluate"], {})
    evaluate["evaluations"] = [EVALUATIONS.get(e["name"], {}) | e for e in evaluate["evaluations"]]
    if evaluate["dataset"]:
        evaluate["dataset"] = datasets.upgrade(evaluate["dataset"])
        evaluate["keep_shared"] = True
    return complete_architecture(recipe) | {
        "dataset": datasets.upgrade(recipe["dataset"]),
        "stages": {name: _complete_stage(stage) for name, stage in recipe["stages"].items()},
        "evaluate": evaluate,
        "tuning_trials": 0,
    }


def respell(given: Section, stored: Section) -> Section:
    """Translate the command that began a run of fsl 0.1, so that it also resumes the run.

    Args:
        given: What the command's recipe and overrides say, in old or new words.
        stored: The sections of the run's migrated recipe that `given` is to go over.

    Returns:
        `given`, in today's words.
    """
    given = dict(given)
    dataset, name = _as_choice(given.get("dataset")), stored["dataset"]["name"]
    if isinstance(dataset, dict) and dataset.get("name") == public_name(name):
        given["dataset"] = {k: v for k, v in dataset.items() if k != "rules"} | {"name": name}
    if isinstance(evaluate := given.get("evaluate"), dict) and evaluate.keys() & FLAGS:
        given["evaluate"] = _respell_evaluate(evaluate, stored.get("evaluate", {}))
    if isinstance(stages := given.get("stages"), dict):
        given["stages"], before = dict(stages), stored.get("stages", {})
        for key in (key for key in stages if isinstance(stages[key], dict)):
            given["stages"][key] = _respell_stage(stages[key], before.get(key, {}))
    return given


def list_frozen(recipe: Section, registry: Registry) -> list[type[Any]]:
    """Build the frozen data sets that a migrated recipe names. No other recipe can list them."""
    evaluate = recipe.get("evaluate")
    sections = [recipe.get("dataset"), isinstance(evaluate, dict) and evaluate.get("dataset")]
    names = {str(each.get("name")) for each in sections if isinstance(each, dict)}
    return [found for name in names if (found := datasets.frozen(name, registry.find))]


def public_name(dataset: str) -> str:
    """Return the name that users know a data set by, be it frozen or not."""
    return datasets.FROZEN.get(dataset, dataset)


def complete_architecture(sections: Section) -> Section:
    """Fill in the options that fsl 0.1 left out of `backbone`, `method` and `preprocess`."""
    return sections | {key: each | sections[key] for key, each in find_implied(sections).items()}


def find_implied(sections: Section) -> dict[str, Section]:
    """Return those options with their values, by section."""
    try:
        backbone = installed().find("backbone", sections["backbone"]["name"]).__name__
    except UserError:  # one from a plugin file
        backbone = ""
    return {
        "backbone": BACKBONES.get(backbone, {}),
        "method": METHODS.get(sections["method"]["name"], {}),
        "preprocess": PREPROCESS,
    }


def _complete_stage(stage: Section) -> Section:
    method = stage["method"] and METHODS.get(stage["method"]["name"], {}) | stage["method"]
    optimizer = _as_choice(stage["optimizer"])
    optimizer |= {"name": OPTIMIZERS.get(optimizer["name"], optimizer["name"])}
    changed = {"method": method, "optimizer": optimizer, "compile": bool(stage["compile"])}
    changed["augmentations"] = [
        AUGMENTATIONS.get(each["name"], {}) | each for each in stage.get("augmentations", ())
    ]
    if select := stage["select"]:
        changed["select"] = SELECT | select
        if stage["sampler"]["name"] == "mixed_episodes":
            changed["select"]["shots"] = select["shots"] or stage["sampler"]["shots"]
    return _respell_stage(STAGE | stage | changed, {})


def _respell_stage(stage: Section, stored: Section) -> Section:
    new = {key: value for key, value in stage.items() if key not in STEP_OPTIONS}
    optimizer, kept = _as_choice(stage.get("optimizer")), stored.get("optimizer", {}).get("name")
    name = optimizer.get("name") if isinstance(optimizer, dict) else None
    if name == "adam" or (name, kept) == ("adamw", "timm/adamw"):
        new["optimizer"] = optimizer | {"name": OPTIMIZERS[str(name)]}
    if isinstance(schedule := _as_choice(stage.get("schedule", stored.get("schedule"))), dict):
        moved = {option: stage[key] for key, option in STEP_OPTIONS.items() if key in stage}
        new["schedule"] = schedule | moved if schedule.get("name") == "step" else schedule
    return new


def _respell_evaluate(evaluate: Section, stored: Section) -> Section:
    """Each flag added its evaluation to those that were listed, or else to `episodic`."""
    listed = evaluate.get("evaluations") or stored.get("evaluations") or ["episodic"]
    listed = [_as_choice(each) for each in (listed if isinstance(listed, list) else [listed])]
    for flag in FLAGS:
        if evaluate.get(flag) and all(each["name"] != flag for each in listed):
            options = {"tasks": evaluate[flag]} if flag == "seen_from_shots" else {}
            listed.append({"name": flag, **options})
    return {k: v for k, v in evaluate.items() if k not in FLAGS} | {"evaluations": listed}


def _as_choice(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value
