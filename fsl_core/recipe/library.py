"""Finding a recipe: by path, or among the built-in ones."""

from pathlib import Path

from fsl_core.errors import UserError, suggest

_IN_WHEEL = Path(__file__).parent / "builtin"
BUILTIN = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "recipes"
NOT_DATA_SETS = ("base", "sweeps")
"""The library's other folders each hold the recipes of one data set."""


def builtin_recipes(library: Path = BUILTIN) -> dict[str, Path]:
    """Return the file of each built-in recipe by its name, in `library` or a copy of it."""
    grouped = (path for path in library.glob("*/*.yaml") if path.parent.name not in NOT_DATA_SETS)
    return dict(sorted((path.stem, path) for path in (*library.glob("*.yaml"), *grouped)))


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """Find a recipe's file.

    Args:
        name: A path, or else a built-in: `NAME`, `recipes/NAME.yaml` or `base/NAME.yaml`.
        beside: The folder that a path is relative to.

    Returns:
        The file. Within a copy of the built-in recipes, such as a clone's, it is that copy's.
    """
    path = beside / Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    inner = Path(name).as_posix().removeprefix("recipes/").removesuffix(".yaml")
    if _is_library(path.parent):  # such as a clone's recipes/, whose data sets' folders act as one
        inner = path.name.removesuffix(".yaml")
    for library in filter(_is_library, [*path.absolute().parents[:3], BUILTIN]):
        if (found := builtin_recipes(library).get(inner, library / f"{inner}.yaml")).is_file():
            return found
    known = {*builtin_recipes(), *(file.name for file in path.parent.glob("*.yaml"))}
    raise UserError(f"there is no recipe {name}. {suggest(path.stem, known)}")


def is_builtin(path: Path) -> bool:
    """Return whether a file is one of the built-in recipes, or in a copy of them."""
    return any(map(_is_library, path.absolute().parents[:2]))


def _is_library(folder: Path) -> bool:
    return (folder / "base" / "fit.yaml").is_file()
