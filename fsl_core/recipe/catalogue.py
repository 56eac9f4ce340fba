"""Everything that a recipe can name, with its options, as plain values."""

from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fsl_core.components.options import Options
from fsl_core.components.registry import KINDS, installed
from fsl_core.errors import UserError, suggest
from fsl_core.recipe.library import BUILTIN, builtin_recipes


def catalogue(kind: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """List what recipes can name, as `fsl list` does.

    Args:
        kind: Such as `methods`, `recipes` or `sweeps`. By default, all.

    Returns:
        By kind in the plural, each entry's `name`, `provider`, `summary` and any `options`.

    Example:
        >>> "castle" in [each["name"] for each in catalogue("methods")["methods"]]
        True
    """
    files = {"recipes": builtin_recipes(), "sweeps": builtin_sweeps()}
    plurals = [*(f"{each}s" for each in KINDS), *files]
    if kind is not None:
        plural = kind.lower().removesuffix("s") + "s"
        if plural not in plurals:
            raise UserError(f'there is no kind "{kind}". {suggest(plural, plurals)}')
        plurals = [plural]
    return {each: _files(files[each]) if each in files else _components(each) for each in plurals}


def builtin_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILTIN.glob("sweeps/*.yaml"))}


def describe_options(options: type[Options]) -> list[dict[str, Any]]:
    described = []
    for name, field in options.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        about = {
            "required": field.is_required(),
            "default": to_jsonable_python(default, fallback=str),
        }
        described.append({"name": name, **about, "description": field.description or ""})
    return described


def _components(plural: str) -> list[dict[str, Any]]:
    return [
        {
            "name": entry.component.name,
            "provider": entry.provider,
            "summary": entry.component.summary(),
            "cite": vars(entry.component).get("cite") or None,
            "options": describe_options(entry.component.Options),
        }
        for entry in installed().entries(plural.removesuffix("s"))
    ]


def _files(paths: dict[str, Path]) -> list[dict[str, Any]]:
    """A file's summary is its first line, a comment, up to the command that runs it."""
    lines = {name: path.read_text("utf-8").partition("\n")[0] for name, path in paths.items()}
    return [
        {"name": name, "provider": "fsl-core", "summary": line.partition(":  fsl ")[0].lstrip("# ")}
        for name, line in lines.items()
    ]
