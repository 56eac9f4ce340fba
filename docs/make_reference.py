"""Writes the page of options, from the source, to the file named: what `make reference` does."""

import inspect
import json
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from fsl_core.components import hooks
from fsl_core.components.choice import Choice
from fsl_core.components.options import Options
from fsl_core.components.registry import KINDS, installed
from fsl_core.files import write_text
from fsl_core.recipe.catalogue import describe_options
from fsl_core.recipe.schema import Recipe

HEAD = """# Options and hooks

Hooks, recipe sections, and the options of every built-in component. `make reference` generates
this page from the source. `fsl list KIND` shows the same options, and those of installed plugins.
"""
TYPE_NAMES = {int: "integer", float: "number", str: "text", bool: "boolean", Path: "path"}


def reference() -> str:
    return "\n".join([HEAD, *_hooks(), *_sections(), *(n for k in KINDS for n in _components(k))])


def _hooks() -> Iterator[str]:
    yield f"## Hooks\n\n{hooks.__doc__}\n\n| Hook | When it is called |\n|---|---|"
    for name, function in vars(hooks).items():
        if hasattr(function, "fsl_spec"):
            signature = str(inspect.signature(function)).replace("'", "").removesuffix(" -> None")
            yield _row(f"`{name}{signature}`", function.__doc__)
    yield ""


def _sections() -> Iterator[str]:
    yield "## Recipe sections\n"
    for path, section in _nested("", Recipe):
        yield f"### {f'`{path}`' if path else 'Top level'}\n\n{inspect.getdoc(section)}\n"
        yield from _table(section)


def _nested(path: str, annotation: Any) -> Iterator[tuple[str, type[Options]]]:
    """Each class of options within `annotation`, with its dotted name in a recipe."""
    if inspect.isclass(annotation) and issubclass(annotation, Options):
        yield path, annotation
        for name, field in annotation.model_fields.items():
            yield from _nested(f"{path}.{name}".lstrip("."), field.annotation)
    for argument in get_args(annotation):
        yield from _nested(f"{path}.NAME" if get_origin(annotation) is dict else path, argument)


def _components(kind: str) -> Iterator[str]:
    entries = [entry for entry in installed().entries(kind) if entry.provider == "fsl-core"]
    if not entries:
        return
    base: Any = next(each for each in entries[0].component.__mro__ if "kind" in vars(each))
    yield f"## {kind.capitalize()}s\n"
    if common := base.Options.model_fields:
        yield f"Every {kind} has these options.\n"
        yield from _table(base.Options)
    for component in sorted((entry.component for entry in entries), key=lambda each: each.name):
        yield f"### {kind} `{component.name}`\n\n{component.summary()}\n"
        if paper := vars(component).get("cite"):
            yield f"Cite {paper}.\n"
        own = component.Options.model_fields
        yield from _table(component.Options, [n for n in common if repr(common[n]) == repr(own[n])])


def _table(options: type[Options], without: Collection[str] = ()) -> Iterator[str]:
    listed = [option for option in describe_options(options) if option["name"] not in without]
    if listed:
        yield "| Option | Type | Default | Meaning |\n|---|---|---|---|"
        for option in listed:
            default = "no default" if option["required"] else f"`{json.dumps(option['default'])}`"
            kind = _type(options.model_fields[option["name"]].annotation)
            yield _row(f"`{option['name']}`", kind, default, option["description"])
        yield ""


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Choice:
        return str(arguments[0].kind)
    if origin is Literal:
        return " or ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return " or ".join("null" if each is NoneType else _type(each) for each in arguments)
    if origin is tuple:
        return f"[{', '.join('…' if each is ... else _type(each) for each in arguments)}]"
    if origin in (list, dict):
        return f"{'list' if origin is list else 'mapping'} of {_type(arguments[-1])}"
    return TYPE_NAMES.get(annotation, "section")


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    write_text(Path(sys.argv[1]), reference())
