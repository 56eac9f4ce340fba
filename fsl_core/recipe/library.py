"""Finding a recipe: by path, or among the built-in ones."""

from pathlib import Path

from fsl_core.errors import UserError, suggest

_IN_WHEEL = Path(__file__).parent / "builtin"
BUILTIN = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "recipes"


def builtin_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILTIN.glob("*.yaml"))}


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """A file in `beside`, or else a built-in: `NAME`, `NAME.yaml` or `recipes/NAME.yaml`."""
    path = Path(name).expanduser()
    inner = Path(*path.parts[1:]) if path.parts[:1] == ("recipes",) else path
    for candidate in (beside / path, BUILTIN / inner, BUILTIN / f"{inner}.yaml"):
        if candidate.exists() and not candidate.is_dir():
            return candidate
    known = {*builtin_recipes(), *(file.name for file in (beside / path).parent.glob("*.yaml"))}
    raise UserError(f"there is no recipe {name}. {suggest(path.stem, known)}")
