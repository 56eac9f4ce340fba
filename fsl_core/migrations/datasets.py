"""What `dataset` meant in the runs of fsl 0.1."""

from collections.abc import Callable
from typing import Any

IMPLIED: dict[str, dict[str, Any]] = {
    "image_folder": {
        "base_classes": None,
        "path_column": None,
        "label_column": None,
        "images": None,
        "rules": 1,
    },
}
"""By the data set's name, the value of each option that such a run's recipe leaves out."""

FROZEN: dict[str, str] = {}
"""By the name of each frozen data set, the name that users know it by."""


def upgrade(section: dict[str, Any]) -> dict[str, Any]:
    """Return today's form of a `dataset` section that fsl 0.1 stored."""
    return IMPLIED.get(section["name"], {}) | section


def frozen(name: str, find: Callable[[str, str], type]) -> type | None:
    """Return the frozen data set of a name, or None. `find("dataset", name)` gives today's."""
    return None
