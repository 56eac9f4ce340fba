"""Finding a recipe: by path, or among the built-in ones."""

from pathlib import Path

from fsl_core.errors import UserError, suggest

_IN_WHEEL = Path(__file__).parent / "builtin"
BUILTIN = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "recipes"
NOT_DATA_SETS = ("base", "sweeps")
"""The library's other folders each hold the recipes of one data set."""


def builtin_recipes() -> dict[str, Path]:
    return _recipes_in(BUILTIN)


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """A file in `beside`, or else a built-in: `NAME`, `NAME.yaml` or `recipes/NAME.yaml`."""
    path = Path(name).expanduser()
    inner = Path(*path.parts[1:]) if path.parts[:1] == ("recipes",) else path
    places = [beside / path, BUILTIN / inner, BUILTIN / f"{inner}.yaml"]
    if _is_library(library := beside.absolute().parent) and beside.name not in NOT_DATA_SETS:
        places.insert(1, library / path)
    for place in places:
        if place.exists() and not place.is_dir():
            return place
        is_grouped = place.suffix == ".yaml" and _is_library(place.parent)
        if is_grouped and (found := _recipes_in(place.parent).get(place.stem)):
            return found
    known = {*builtin_recipes(), *(file.name for file in (beside / path).parent.glob("*.yaml"))}
    raise UserError(f"there is no recipe {name}. {suggest(path.stem, known)}")


def is_builtin(path: Path) -> bool:
    """Whether a file is one of the built-in recipes, or in a copy of them."""
    return any(map(_is_library, path.absolute().parents[:2]))


def _is_library(folder: Path) -> bool:
    """The built-in recipes or a copy of them, as in a clone. Its data sets' folders act as one."""
    return (folder / "base" / "fit.yaml").is_file()


def _recipes_in(library: Path) -> dict[str, Path]:
    grouped = (path for path in library.glob("*/*.yaml") if path.parent.name not in NOT_DATA_SETS)
    return dict(sorted((path.stem, path) for path in (*library.glob("*.yaml"), *grouped)))
