"""All that fsl knows of the past of its stored formats.

A migration turns the content of a file into that of the next format. They are applied on reading,
so stored files never change. `recipe.reading.read_settings_file` applies them to a run's recipe.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError
from fsl_core.files import check_format, read_json, write_json
from fsl_core.migrations import models, recipes, results

Content = dict[str, Any]

MIGRATIONS: dict[str, list[Callable[[Content, Path], Content]]] = {
    "gallery": [models.upgrade_gallery_1_to_2],
    "model": [models.upgrade_1_to_2, models.upgrade_2_to_3],
    "recipe": [recipes.upgrade_1_to_2],
    "results": [results.upgrade_1_to_2, results.upgrade_2_to_3],
    "run": [lambda run, folder: run | {"version": "0.1.0"}],
}
"""For each kind of file, the steps from format 1. Each is given the content and its folder."""


def current_format(kind: str) -> int:
    """Return the format in which this release writes a kind of file."""
    return len(MIGRATIONS[kind]) + 1


def upgrade(kind: str, content: Content, path: Path) -> Content:
    """Bring a file's content to the current format.

    Args:
        kind: A key of `MIGRATIONS`.
        content: What the file holds. Without a `format`, it is of the first.
        path: The file.

    Returns:
        The content in the current format, without its `format`.
    """
    check_format(path, found := content.get("format", 1), current_format(kind))
    content = {key: value for key, value in content.items() if key != "format"}
    try:
        for migrate in MIGRATIONS[kind][found - 1 :]:
            content = migrate(content, path.parent)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or wasn't written by fsl.") from error
    return content


def read_stored(kind: str, path: Path) -> Content:
    """Read a JSON file of any format so far, and return its content in the current one."""
    return upgrade(kind, read_json(path, current_format(kind)), path)


def write_stored(kind: str, path: Path, content: Content) -> None:
    """Write a JSON file in the current format of its kind."""
    write_json(path, content, current_format(kind))
