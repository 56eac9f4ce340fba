"""A recipe's files and overrides as settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from fsl_core.errors import UserError
from fsl_core.migrations import upgrade
from fsl_core.recipe.library import find_recipe, is_builtin
from fsl_core.recipe.objects import by_name
from fsl_core.recipe.settings import Settings, merge_sections, with_pretraining_first
from fsl_core.recipe.yaml_text import MAX_DEPTH, parse

MAX_BYTES = 1 << 20

Overrides = Sequence[str] | Mapping[str, Any]
"""`["a.b=1"]` as on the command line, or `{"a.b": 1}`."""


def read_settings_file(path: Path) -> Settings:
    """One YAML file of settings."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a recipe.")
        text = yaml.reader.Reader(content).prefix(len(content)).strip("\ufeff\0")
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        cause = "text: it has control characters" if error.encoding == "unicode" else "UTF-8"
        raise UserError(f"{path}, line {line}: this isn't {cause}. Save it as UTF-8.") from error
    values, given = parse(text, lambda line: f"{path}, line {line}")
    if not isinstance(values, dict):
        raise UserError(f"{path}, line 1: a recipe is a mapping, such as `method: castle`.")
    if "format" in values or is_stored(path):
        values = upgrade("recipe", values, path)
    given.values, given.origins[()] = values, str(path)
    if is_builtin(path):
        names = {kind: values[kind] for kind in ("dataset", "backbone", "method") if kind in values}
        given.own = {k: v.get("name", {}) if isinstance(v, dict) else v for k, v in names.items()}
    return given


def is_stored(path: Path) -> bool:
    """Whether a file is the recipe in a run's folder."""
    return path.name == "recipe.yaml" and path.with_name("run.json").exists()


def read_with_bases(
    path: Path, children: tuple[Path, ...] = (), read: dict[Path, Settings] | None = None
) -> Settings:
    """A recipe over all that it `extends`. `read` keeps each base, which several may extend."""
    read, key = {} if read is None else read, path.parent.resolve() / path.name
    if key not in read:
        read[key] = with_bases(read_settings_file(path), path.parent, (*children, path), read)
        if is_stored(path):
            read[key].foreign_plugins = read[key].values.get("plugins") or []
    return read[key]


def with_bases(
    given: Settings,
    folder: Path,
    chain: tuple[Path, ...] = (),
    read: dict[Path, Settings] | None = None,
) -> Settings:
    """`folder` is where its files are looked for, and `chain` has the files that led to it."""
    if plugins := given.values.get("plugins"):
        files = plugins if isinstance(plugins, list) else [plugins]
        given.values["plugins"] = [str(folder / os.path.expanduser(str(f))) for f in files]  # noqa: PTH111
    extends, at = given.values.pop("extends", None) or [], given.origin(("extends",))
    merged = Settings()
    for name in extends if isinstance(extends, list) else [extends]:
        try:
            base = find_recipe(str(name), folder)
        except UserError as error:
            raise UserError(f"{at}: {error}") from None
        if any(base.samefile(earlier) for earlier in chain) or len(chain) > MAX_DEPTH:
            circle = " → ".join(file.name for file in (*chain, base))
            raise UserError(f"{at}: extends goes in a cycle: {circle}.")
        merged = read_with_bases(base, chain, read).over(merged)
    return given.over(merged)


def read_overrides(overrides: Overrides) -> Settings:
    """All overrides together, so that renaming a component keeps the options given with it."""
    given = Settings()
    for override in overrides:
        name, equals, text = override.partition("=")
        key, where = tuple(name.strip().split(".")), f"override {override}"
        try:
            if not all(key) or not (equals or isinstance(overrides, Mapping)):
                raise UserError(f"{where}: write it as name=value, such as stages.meta.lr=0.01.")
            value = _value(text, where)
        except UserError as error:
            given.problems += error.problems
            continue
        if isinstance(overrides, Mapping):
            value = overrides[override]
        for part in reversed(key):
            value = {part: value}
        value = by_name(value)
        given.values = merge_sections(given.values, value)
        given.origins[key] = where
    given.values = with_pretraining_first(given.values, {})
    return given


def _value(text: str, where: str) -> Any:
    value, given = parse(text, lambda line: where)
    if given.problems:
        raise UserError(*given.problems)
    return value
