"""The files of a run or a sweep that go to MLflow, without paths or the names of photos."""

import html
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from fsl_core import shareable

FILES = ("recipe.yaml", "sweep.json", "results.json", "values.npz", "curves.json", "plugins/**/*")
REPORTS = ("report.html", "figures/*", "comparison.*", "tuned.yaml")
MARKUP_TEXT = re.compile(r"<(style|script)\b.*?</\1>|(?<=>)([^<]+)", re.S)
"""Group 2 is the text between two tags, outside styles and scripts."""


def shareable_files(folder: Path, with_model: bool) -> Iterator[tuple[Path, str | None]]:
    """List the files to log. The folder itself is left as it is.

    Args:
        folder: A run's or a sweep's.
        with_model: Whether to include `model/`.

    Yields:
        A file, or a cleaned copy that lasts until the next, and its folder among the artifacts.
    """
    patterns = [*FILES, *REPORTS, "model/**/*"] if with_model else [*FILES, *REPORTS]
    with tempfile.TemporaryDirectory() as temporary:
        for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
            if not path.is_file() or path.suffix == ".pyc":  # which holds its source's path
                continue
            place = path.parent.relative_to(folder).as_posix()
            if (text := _clean(path)) is not None:
                path = Path(temporary, path.name)
                path.write_bytes(text.encode("utf-8", "replace"))
            yield path, None if place == "." else place


def _clean(path: Path) -> str | None:
    """Return a file's shareable text, or None for tensors, pictures and code."""
    if path.suffix not in (".json", ".yaml", ".html", ".svg", ".md", ".csv", ".tex"):
        return None
    text = path.read_bytes().decode()
    if path.suffix == ".json":
        return json.dumps(_clean_json(path.name, json.loads(text)), indent=2) + "\n"
    if path.suffix == ".yaml":
        return yaml.safe_dump(shareable(yaml.safe_load(text)), sort_keys=False, allow_unicode=True)
    if path.suffix in (".html", ".svg"):
        return MARKUP_TEXT.sub(_clean_markup, text)
    return "".join(map(_clean_prose, text.splitlines(keepends=True)))


def _clean_json(name: str, content: dict[str, Any]) -> Any:
    """A model's classes keep their names, whatever those look like, so that it still opens."""
    if name == "gallery.json":
        return content | {"names": ["(a photo)"] * len(content["names"])}
    if name != "model.json":
        return shareable(content)
    architecture = shareable(content["architecture"])
    backbone, named = architecture["backbone"], content["architecture"]["backbone"]
    if "config" in backbone and backbone["name"] != named["name"]:
        backbone["name"] = "hugging_face"  # it was named by its folder, and its config builds it
    return content | {"architecture": architecture}


def _clean_markup(found: re.Match[str]) -> str:
    text = html.unescape(found[2] or "")
    cleaned = _clean_prose(text)
    return found[0] if cleaned == text else html.escape(cleaned, quote=False)


def _clean_prose(text: str) -> str:
    """The space keeps a line that starts with a path from being taken for one long path."""
    return str(shareable(f" {text}")).removeprefix(" ")
