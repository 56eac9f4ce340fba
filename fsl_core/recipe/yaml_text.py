"""YAML with the scalars of version 1.2: `1e-4` is a number, `010` is ten, and `no` is a word."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from fsl_core.errors import UserError
from fsl_core.recipe.settings import Key, Settings, dotted

MAX_DEPTH = 32
MAX_VALUES = 50_000
"""Counted with aliases expanded: a few hundred bytes of them can stand for gigabytes."""

TAG = "tag:yaml.org,2002:"
SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?[0-9]{1,100}", int),
    "float": (r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float),
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"settings are nested over {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=parent.start_mark)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    """Quotes text that either version of YAML would read as something else."""

    def represent_list(self, data: Any) -> Any:
        inline = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence(f"{TAG}seq", data, flow_style=inline)

    def represent_str(self, data: str) -> Any:
        """Only double quotes can escape the rarer line breaks, which would be read as spaces."""
        return self.represent_scalar(f"{TAG}str", data, None if data.isprintable() else '"')


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)
for _kind, (_pattern, _) in SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(TAG + _kind, re.compile(f"^(?:{_pattern})$"), None)


def dump(values: dict[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse(text: str, where: Callable[[int], str], key: Key = ()) -> tuple[Any, Settings]:
    """The value of `text`, and its origins below `key`. `where` names a line."""
    lines = re.split(r"\r\n?|\n", text)
    for number, line in enumerate(lines, 1):
        if re.match(r" *(-|\w+:)?\xa0", line):
            raise UserError(f"{where(number)}: this has a non-breaking space. Type it again.")
    text = "\n".join(map(_without_spare_tabs, lines))
    try:
        node = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        number, cause = _explain(error, lines)
        raise UserError(f"{where(number)}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{where(line)}: this isn't text: it has control characters.") from None
    reader = _Reader(where)
    return (None if node is None else reader.value(node, key)), reader.given


def _without_spare_tabs(line: str) -> str:
    """YAML allows tabs after a key, before a comment and at a line's end, but PyYAML doesn't."""
    if '"' in line or "'" in line:
        return line.rstrip("\t")
    content = line.strip(" \t")
    return line[: line.index(content)] + content.replace("\t", " ")


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to look at, and what is wrong with it."""
    number, problem = error.problem_mark.line + 1 if error.problem_mark else 1, str(error.problem)
    if "\\t" in problem:
        return number, "YAML doesn't allow tabs here. Use spaces."
    if "escape" in problem:
        return number, "a backslash is special in double quotes. Put a path in single quotes."
    if problem.startswith(("mapping values are not allowed", "could not find expected ':'")):
        for earlier, line in enumerate(lines[:number], 1):
            if re.match(r"\w", line) and not re.search(r":(\s|$)", line):
                return earlier, (
                    "this is not `name: value`, with a space after the colon. Start a title with #."
                )
    start = error.context_mark
    context = f" ({error.context} from line {start.line + 1})" if start else ""
    return number, f"this isn't valid YAML: {problem}{context}."


class _Reader:
    """Turns nodes into plain values. An alias becomes a copy."""

    def __init__(self, where: Callable[[int], str]) -> None:
        self.given, self._where, self._count = Settings(), where, 0

    def value(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            raise UserError(
                f"{self._at(node)}: with its aliases expanded, the recipe has over {MAX_VALUES} "
                f"values or is nested over {MAX_DEPTH} deep."
            )
        self.given.origins.setdefault(key, self._at(node))
        kind = node.tag.removeprefix(TAG)
        if kind == "map" and isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth + 1)
        if kind == "seq" and isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*key, i), depth + 1) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            if kind == "str":
                return node.value
            if kind in SCALARS and re.fullmatch(SCALARS[kind][0], node.value):
                return SCALARS[kind][1](node.value)
        raise UserError(f"{self._at(node)}: the tag !{kind.lstrip('!')} can't be used here.")

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        values: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name, at = name_node.value, self._at(name_node)
            if not isinstance(name, str):
                raise UserError(f"{at}: a key must be a name.")
            if name == "<<" and not name_node.style:
                merged = self.value(value_node, key, depth)
                for part in merged if isinstance(merged, list) else [merged]:
                    if not isinstance(part, dict):
                        raise UserError(f"{at}: << needs a mapping, or a list of them.")
                    inherited = part | inherited
                continue
            if name in values:
                first = self.given.origins[*key, name]
                self.given.problems.append(
                    f"{at}: {dotted((*key, name))} is set twice, first at {first}. Remove one."
                )
            self.given.origins[*key, name] = at
            values[name] = self.value(value_node, (*key, name), depth)
        return inherited | values

    def _at(self, node: yaml.Node) -> str:
        return self._where(node.start_mark.line + 1)
