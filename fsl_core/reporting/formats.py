"""Tables as Markdown, CSV and pages. Whatever a name holds, it stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from fsl_core.errors import printable

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    """Text in cells. The first column has names, and the others figures."""

    title: str
    header: list[str]
    rows: list[list[str]]


def template(name: str) -> jinja2.Template:
    """One of the pages beside this file."""
    return _PAGES.get_template(name)


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def text(value: str) -> str:
        # An underscore inside a word has no meaning in Markdown.
        return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", printable(" ".join(value.split())))

    lines = []
    for table in tables:
        rule = ["---", *["---:"] * (len(table.header) - 1)]
        grid = [map(text, table.header), rule, *(map(text, row) for row in table.rows)]
        lines += [f"**{text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in grid), ""]
    return "\n".join([*lines, *(f"- {text(note)}" for note in notes), ""])


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip(" ").startswith(FORMULA_STARTS) + printable(value, keep="\t\r\n")


def comma_separated(lines: Sequence[dict[str, Any]]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(lines[0])
    writer.writerows(map(csv_cell, line.values()) for line in lines)
    return file.getvalue()
