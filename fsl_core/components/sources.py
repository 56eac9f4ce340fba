"""The source files of a plugin: its own, and the local ones that it imports."""

import ast
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fsl_core.files import atomic

IMPORTERS = ("import_module", "__import__")


def source_files(file: Path, home: Path | None = None) -> list[Path]:
    """List a Python file and the local files that it imports, directly or not.

    Args:
        file: Where to start.
        home: The folder from which absolute imports are found. By default, the file's.

    Returns:
        `file`, and then the others.
    """
    found = [file]
    for source in found:
        with suppress(SyntaxError, ValueError):  # importing it will say what is wrong
            for node in ast.walk(ast.parse(source.read_bytes())):
                imported = _find_imported(node, source, home or file.parent)
                found += [each for each in dict.fromkeys(imported) if each not in found]
    return found


def copy_plugins(files: Sequence[Path], folder: Path) -> list[str]:
    """Copy plugins into `folder`/plugins, with what they import. Returns their paths from there."""
    homes, names = list(dict.fromkeys(file.parent for file in files)), []
    for file in files:
        home = Path("plugins", str(homes.index(file.parent) or ""))
        names.append((home / file.name).as_posix())
        for source in source_files(file):
            with atomic(folder / home / source.relative_to(file.parent)) as partial:
                shutil.copy2(source, partial)
    return names


def _find_imported(node: ast.AST, source: Path, home: Path) -> Iterator[Path]:
    names, level = [], getattr(node, "level", 0)
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = [f"{getattr(node, 'module', None) or ''}.{alias.name}" for alias in node.names]
    elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(IMPORTERS):
        names = [str(each.value) for each in node.args[:1] if isinstance(each, ast.Constant)]
    for name in names:
        place = source.parents[level - 1] if 0 < level <= len(source.parents) else home
        for part in filter(str.isidentifier, name.split(".")):
            place /= part
            files = (place.with_suffix(".py"), place / "__init__.py")
            yield from (file for file in files if file.is_file() and file.is_relative_to(home))
