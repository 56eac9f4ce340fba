"""Everything that a recipe can name, with its options, as plain values."""

from typing import Any

from pydantic_core import to_jsonable_python

from fsl_core.errors import UserError, suggest
from fsl_core.plugins.options import Options
from fsl_core.plugins.registry import KINDS, installed
from fsl_core.recipe.library import builtin_recipes


def catalogue(kind: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """Components and built-in recipes by kind, in the plural: all, or those of one `kind`."""
    plurals = [f"{each}s" for each in (*KINDS, "recipe")]
    if kind is not None:
        plural = kind.lower().removesuffix("s") + "s"
        if plural not in plurals:
            raise UserError(f'there is no kind "{kind}". {suggest(plural, plurals)}')
        plurals = [plural]
    return {
        plural: _recipes() if plural == "recipes" else _components(plural) for plural in plurals
    }


def describe_options(options: type[Options]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "required": field.is_required(),
            "default": to_jsonable_python(
                None if field.is_required() else field.get_default(call_default_factory=True),
                fallback=str,
            ),
            "description": field.description or "",
        }
        for name, field in options.model_fields.items()
    ]


def _components(plural: str) -> list[dict[str, Any]]:
    return [
        {
            "name": entry.component.name,
            "provider": entry.provider,
            "summary": entry.component.summary(),
            "options": describe_options(entry.component.Options),
        }
        for entry in installed().entries(plural.removesuffix("s"))
    ]


def _recipes() -> list[dict[str, Any]]:
    """A recipe's summary is its first comment, up to the command that runs it."""
    return [
        {
            "name": name,
            "provider": "fsl-core",
            "summary": path.read_text("utf-8").partition(":  fsl ")[0].removeprefix("# "),
        }
        for name, path in builtin_recipes().items()
    ]
