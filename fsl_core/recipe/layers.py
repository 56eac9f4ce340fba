"""A recipe's files and overrides as layers of settings."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError
from fsl_core.recipe.layer import Layer, merge_sections
from fsl_core.recipe.library import find_recipe
from fsl_core.recipe.yaml_text import MOST_DEPTH, parse

MOST_BYTES = 1 << 20

Overrides = Sequence[str] | Mapping[str, Any]
"""`["a.b=1"]` as on the command line, or `{"a.b": 1}`."""


def read_layer(path: Path) -> Layer:
    """One YAML file of settings."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise UserError(f"{path} is over {MOST_BYTES >> 20} MiB, too large for a recipe.")
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this isn't UTF-8. Save it as UTF-8.") from error
    values, layer = parse(text, lambda line: f"{path}, line {line}")
    if not isinstance(values, dict):
        raise UserError(f"{path}, line 1: a recipe is a mapping, such as `method: castle`.")
    layer.values, layer.origins[()] = values, str(path)
    return layer


def read_with_bases(path: Path, children: tuple[Path, ...] = ()) -> Layer:
    """A recipe over all that it `extends`."""
    layer, chain = read_layer(path), (*children, path)
    if plugins := layer.values.get("plugins"):
        files = plugins if isinstance(plugins, list) else [plugins]
        layer.values["plugins"] = [str(path.parent / Path(str(f)).expanduser()) for f in files]
    extends, at = layer.values.pop("extends", None) or [], layer.origin(("extends",))
    merged = Layer()
    for name in extends if isinstance(extends, list) else [extends]:
        try:
            base = find_recipe(str(name), path.parent)
        except UserError as error:
            raise UserError(f"{at}: {error}") from None
        if any(base.samefile(earlier) for earlier in chain) or len(chain) > MOST_DEPTH:
            circle = " → ".join(file.name for file in (*chain, base))
            raise UserError(f"{at}: extends goes in a cycle: {circle}.")
        merged = read_with_bases(base, chain).over(merged)
    return layer.over(merged)


def override_layer(overrides: Overrides) -> Layer:
    """All overrides as one layer, so that renaming a component keeps the options given with it."""
    layer = Layer()
    for override in overrides:
        name, equals, text = override.partition("=")
        key, where = tuple(name.strip().split(".")), f"override {override}"
        try:
            if not all(key) or not (equals or isinstance(overrides, Mapping)):
                raise UserError(f"{where}: write it as name=value, such as stages.meta.lr=0.01.")
            value = _value(text, where)
        except UserError as error:
            layer.problems += error.problems
            continue
        if isinstance(overrides, Mapping):
            value = overrides[override]
        for part in reversed(key):
            value = {part: value}
        layer.values = merge_sections(layer.values, value)
        layer.origins[key] = where
    return layer


def _value(text: str, where: str) -> Any:
    value, layer = parse(text, lambda line: where)
    if layer.problems:
        raise UserError(*layer.problems)
    return value
