"""The rows of tables that aren't delimited text: workbooks, JSON and Parquet."""

import json
from pathlib import Path
from typing import Any

from fsl_core import UserError
from fsl_core.data import IMAGE_SUFFIXES, reading, unreadable
from fsl_plugins.datasets.text import read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*WORKBOOK_SUFFIXES, *JSON_SUFFIXES, ".parquet")
AS_CSV = "Save the labels as a CSV file with the columns path and label"
PARQUET_ADVICE = "it has images inside it. Give it as the data, or a folder with no other images"


def read_table(path: Path) -> list[list[str]]:
    """Read a file with one of `TABLE_SUFFIXES` as the rows that a CSV file of it would have."""
    suffix = path.suffix.lower()
    read = _workbook if suffix in WORKBOOK_SUFFIXES else _json if suffix in JSON_SUFFIXES else None
    return [[_text(cell) for cell in row] for row in (read or _parquet)(path)]


def is_image_name(cell: str) -> bool:
    """Whether a cell ends as an image file's name does."""
    return f".{cell.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES and "." in cell


def _workbook(path: Path) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
            filled = [rows for each in sheets if (rows := each.to_python(skip_empty_area=False))]
    except (CalamineError, OSError) as error:
        raise unreadable(path, f"it is damaged or has a password. {AS_CSV}") from error
    if not sheets:
        raise unreadable(path, f"it has no sheet. {AS_CSV}")
    listing = [rows for rows in filled if any(is_image_name(str(c)) for r in rows for c in r)]
    if len(listing) > 1:
        raise unreadable(path, "several of its sheets list images. Put the labels on one")
    return next(iter(listing or filled), [])


def _json(path: Path) -> list[list[Any]]:
    """A list or lines of records, FiftyOne's `labels.json`, or a label for each file's name."""
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json":
            content = json.loads(text)
        else:
            content = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise unreadable(path, f"it isn't JSON: {error}") from error
    if isinstance(content, list) and all(isinstance(each, dict) for each in content):
        return _records(content)
    if isinstance(content, dict):
        labels, classes = content.get("labels", content), content.get("classes")
        names = dict(enumerate(classes)) if isinstance(classes, list) else {}
        if isinstance(labels, dict) and all(isinstance(v, str | int) for v in labels.values()):
            return [["path", "label"], *([k, names.get(v, v)] for k, v in labels.items())]
    raise UserError(f"can't read {path}: it has no plain list of files and labels. {AS_CSV}.")


def _parquet(path: Path) -> list[list[Any]]:
    from pyarrow import parquet

    with reading(path):
        if any("binary" in str(kind) for kind in parquet.read_schema(path).types):
            raise unreadable(path, PARQUET_ADVICE)
        return _records(parquet.read_table(path).to_pylist())


def _records(records: list[dict[str, Any]]) -> list[list[Any]]:
    header = list(dict.fromkeys(key for record in records for key in record))
    return [header, *([record.get(key) for key in header] for record in records)]


def _text(cell: Any) -> str:
    if cell is None or isinstance(cell, dict):
        return ""
    if isinstance(cell, list):
        return "|".join(filter(None, map(_text, cell)))
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
