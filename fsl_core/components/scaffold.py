"""Writes a new plugin package from the files in template/: what `fsl new plugin` does."""

import importlib.util
import re
from pathlib import Path
from string import Template

from fsl_core.components.registry import installed
from fsl_core.errors import UserError
from fsl_core.files import atomic

TEMPLATE = Path(__file__).with_name("template")
FILES = {
    "README.md": "README.md",
    "pyproject.toml": "pyproject.toml",
    "method.py": "src/$package/__init__.py",
    "recipe.yaml": "recipes/$name.yaml",
    "tests.py": "tests/test_$package.py",
}
"""Where each template goes."""


def new_plugin(name: str, parent: Path | str = ".") -> Path:
    """Write an installable package with a working method, a recipe and tests.

    Args:
        name: Of the method, and of the package's folder.
        parent: Where that folder goes.

    Returns:
        The folder.

    Example:
        >>> (new_plugin("my_method") / "pyproject.toml").exists()
        True
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name) or len(name) > 64:
        raise UserError(
            f'"{name}" can\'t name a plugin. Use up to 64 letters and digits, with _ or - '
            "between words, such as my_method."
        )
    folder, words = Path(parent, name), re.split("[_-]", name.lower())
    package = "_".join(["fsl", *words])
    if folder.is_file() or any(folder.glob("*")):
        raise UserError(f"{folder} already exists. Choose another name, or move it.")
    for entry in installed().entries("method"):
        if entry.component.name == name:
            raise UserError(f'{entry.provider} already has a method "{name}". Choose another name.')
    if importlib.util.find_spec(package):
        raise UserError(f"a package called {package} is already installed. Choose another name.")
    values = {
        "name": name,
        "package": package,
        "distribution": package.replace("_", "-"),
        "Class": "".join(map(str.capitalize, words)) + "Method",
    }
    try:
        with atomic(folder) as partial:
            for source, target in FILES.items():
                text = (TEMPLATE / f"{source}.in").read_text("utf-8")
                path = partial / Template(target).substitute(values)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(Template(text).substitute(values), "utf-8")
    except OSError as error:
        raise UserError(f"can't write {folder}: {error.strerror}.") from error
    return folder
