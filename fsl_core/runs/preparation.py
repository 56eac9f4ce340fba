"""Preparing and auditing data: what `fsl data` does."""

import json
from collections.abc import Sequence
from pathlib import Path

from fsl_core.components.registry import installed
from fsl_core.console import note, warn
from fsl_core.data.decoded import Data
from fsl_core.data.quality.audit import Audit
from fsl_core.data.quality.contact_sheets import contact_sheet, duplicates_sheet
from fsl_core.errors import UserError
from fsl_core.files import atomic, write_json
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.load import load_recipe, load_sections
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.plan import Plan, check

AUDIT_FORMAT = 1
RECIPE_SUFFIXES = (".yaml", ".yml")


def prepare(source: str, overrides: Sequence[str] = ()) -> Data:
    """Decode a data set's images into the stores that a run would build.

    Args:
        source: A recipe, a data set's name, a folder, a manifest or an archive.
        overrides: Settings to change, as `["a.b=1"]`.

    Returns:
        The decoded splits, by name.
    """
    if dataset := _dataset_override(source):
        plan = Plan(load_sections({}, [dataset, *overrides]))
    else:
        plan = check(source, overrides)
    return Data(plan.splits, plan.recipe.preprocess, plan.runtime)


def audit(
    source: str, overrides: Sequence[str] = (), out: Path | None = None
) -> tuple[Audit, Path]:
    """Count a data set's classes, draw a contact sheet, and find exact and near duplicates.

    Data that a run would refuse is audited too.

    Args:
        source: A recipe, a data set's name, a folder, a manifest or an archive.
        overrides: Settings to change, as `["a.b=1"]`.
        out: Where the files go. By default, a folder in `runs/`.

    Returns:
        The audit, and that folder.
    """
    recipe = _recipe(source, overrides)
    dataset = recipe.dataset.build()
    try:
        dealt = dataset.splits()
        given = dataset.unchecked() if dataset.own_photos and dealt.split_by_fsl else {}
        splits = given if len(given) > 1 else dealt.named()  # the user's own, if they were pooled
    except UserError as error:
        splits = dataset.unchecked()
        if not any(splits.values()):
            raise
        for problem in error.problems:
            warn(f"a run would be refused: {problem}")
    found = Audit.of(splits, recipe.preprocess)
    out = out or Path("runs", f"audit-{Path(source).resolve().stem}")
    if any(out.glob("*")) and not (out / "audit.json").exists():
        raise UserError(f"{out} holds something other than an audit. Give --out a new folder.")
    sheets = {"contact_sheet": contact_sheet(found.data), "duplicates": duplicates_sheet(found)}
    try:
        write_json(out / "audit.json", found.plain(), AUDIT_FORMAT)
        for name, sheet in sheets.items():
            with atomic(out / f"{name}.png") as partial:
                sheet.save(partial)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise UserError(f"can't write into {out}: {error.strerror}. Give another --out.") from error
    return found, out


def _recipe(source: str, overrides: Sequence[str]) -> Recipe:
    if dataset := _dataset_override(source):
        return load_sections({}, [dataset, *overrides])
    return load_recipe(source, overrides)


def _dataset_override(source: str) -> str | None:
    """The override that selects the data set which `source` names or holds. None for a recipe."""
    path = Path(source).expanduser()
    datasets = {dataset.name: dataset for dataset in installed().components("dataset")}
    if path.suffix.lower() in RECIPE_SUFFIXES:
        return None
    if not path.exists():
        if source in datasets:
            return f"dataset.name={source}"
        try:
            find_recipe(source)
        except UserError as error:
            raise UserError(f"{source} is no folder, file or data set, and {error}") from None
        return None
    known = [name for name, dataset in datasets.items() if dataset.folder == path.resolve().name]
    name = (known or [name for name, dataset in datasets.items() if dataset.reads_any_path])[0]
    note(f"reading {source} as dataset.name={name}")
    return f"dataset={json.dumps({'name': name, 'root': str(path)}, ensure_ascii=False)}"
