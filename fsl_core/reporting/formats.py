"""Tables as Markdown, CSV and pages. Whatever a name holds, it stays text."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from PIL import Image

from fsl_core.errors import printable

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
template = _PAGES.get_template
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Bold(str):
    """A cell that is shown in bold."""


@dataclass(frozen=True)
class Table:
    """Text in cells. The first column has names, and the others figures."""

    title: str
    header: list[str]
    """A heading may have several lines, from the most general."""
    rows: list[list[str]]


_PAGES.tests["bold"] = lambda cell: isinstance(cell, Bold)


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def text(value: str) -> str:
        # An underscore inside a word has no meaning in Markdown.
        plain = re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", printable(" ".join(value.split())))
        return f"**{plain}**" if isinstance(value, Bold) else plain

    lines = []
    for table in tables:
        rule = ["---", *["---:"] * (len(table.header) - 1)]
        grid = [map(text, table.header), rule, *(map(text, row) for row in table.rows)]
        lines += [f"**{text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in grid), ""]
    return "\n".join([*lines, *(f"- {text(note)}" for note in notes), ""])


def csv_line(values: Iterable[Any]) -> str:
    """Write one row of CSV, with no line end."""
    csv.writer(file := io.StringIO()).writerow(map(_defuse, values))
    return file.getvalue().removesuffix("\r\n")


def encode_jpeg(image: Image.Image, quality: int = 75) -> str:
    """Encode a picture as a JPEG file in base64, for a page."""
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return base64.b64encode(file.getvalue()).decode()


def _defuse(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\t\r\n")
    return f"'{text}" if value.lstrip(" ").startswith(FORMULA_STARTS) else text
