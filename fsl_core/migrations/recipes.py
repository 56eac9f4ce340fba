"""Migrations of a run's recipe.yaml."""

from pathlib import Path
from typing import Any

from fsl_core.errors import UserError
from fsl_core.migrations import backbones, datasets, preprocess
from fsl_core.plugins.registry import Registry, installed

Section = dict[str, Any]

STAGE = {
    "augmentations": [],
    "last_blocks": None,
    "cache": None,
    "views": 0,
    "per_class": None,
    "held_out": 0,
}
METHODS: dict[str, Section] = {
    "gcr": {"augment_base": True},
    "castle": {"balance": False},
    "acastle": {"balance": False},
    "whitened_views": {"covariance": 0.0, "boost": 1.0},
}
"""With `STAGE`, the value of each option that fsl 0.1 left out of its files."""


def upgrade_1_to_2(recipe: Section, folder: Path) -> Section:
    """Spell out every option that format 1 left to its default."""
    evaluate = {"evaluations": None, "dataset": None} | recipe["evaluate"]
    if evaluate["dataset"]:
        evaluate["dataset"] = datasets.upgrade(evaluate["dataset"])
    return complete_architecture(recipe) | {
        "dataset": datasets.upgrade(recipe["dataset"]),
        "stages": {name: _complete_stage(stage) for name, stage in recipe["stages"].items()},
        "evaluate": evaluate,
    }


def respell(given: Section, stored: Section) -> Section:
    """Translate what a user gives to go on with a run into the words of its migrated recipe."""
    dataset, name = given.get("dataset"), stored["dataset"]["name"]
    dataset = {"name": dataset} if isinstance(dataset, str) else dataset
    if isinstance(dataset, dict) and dataset.get("name") == public_name(name):
        given = given | {"dataset": dataset | {"name": name}}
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
        "backbone": backbones.IMPLIED.get(backbone, {}),
        "method": METHODS.get(sections["method"]["name"], {}),
        "preprocess": preprocess.IMPLIED,
    }


def _complete_stage(stage: Section) -> Section:
    method = stage["method"] and METHODS.get(stage["method"]["name"], {}) | stage["method"]
    return STAGE | stage | {"method": method}
