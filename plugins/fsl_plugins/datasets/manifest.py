"""CSV files that list images and their labels, as spreadsheets and people save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from fsl_core import UserError, warn
from fsl_core.data import IMAGE_SUFFIXES
from fsl_plugins.datasets.text import read_text

MANIFEST_SUFFIXES = (".csv", ".tsv")
DELIMITERS = "\t;|,"
SNIFFED_LINES = 200
HEADERS = {
    "path": ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img"),
    "label": ("label", "class", "classname", "labelname", "category", "target", "labels"),
    "split": ("split", "set", "subset", "partition"),
}
"""The names of each column, best first, without case, spaces or punctuation."""
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **{name: name for name in ("seen_val", "seen_test")},
}
_SUFFIXES = tuple(IMAGE_SUFFIXES)
_SWALLOWED = re.compile("|".join(map(re.escape, _SUFFIXES)), re.I)
"""Finds further rows inside one cell."""

ClassFiles = dict[str, list[Path]]
Row = tuple[int, list[str]]


class Columns(NamedTuple):
    path: int
    label: int
    split: int | None
    width: int


def read_manifest(path: Path, folders: Sequence[Path] = ()) -> dict[str, ClassFiles]:
    """The files of each class, by split. Without a split column, the one split is named "".

    Files are looked for in `folders`, then beside the manifest, then in `images/` there.
    """
    rows = _rows(path)
    first = next((i for i, (_, cells) in enumerate(rows) if _is_entry(cells)), None)
    if first is None:
        raise UserError(
            f"{path} has no row with an image file and a label, such as `cat/1.jpg,cat`. "
            "Columns can be separated by commas, semicolons, tabs or bars."
        )
    above = [row for row in rows[:first] if sum(map(bool, row[1])) > 1]
    unlabelled = {
        number for number, cells in rows[:first] if cells[1:] and any(map(_is_image, cells))
    }
    titled = [row for row in above if _named_columns(row[1])]
    line, header = (titled or above or [(0, [])])[-1]
    columns = _columns(header, rows[first][1], f"{path}, line {line or rows[first][0]}")
    finder = _Finder([*folders, path.parent, path.parent / "images"])
    splits: dict[str, ClassFiles] = {}
    spellings: dict[str, str] = {}  # an accented letter has two encodings that look the same
    problems = []
    for number, cells in rows:
        is_body = number > line if titled else number >= rows[first][0] or number in unlabelled
        if is_body and cells != header:
            try:
                split, label, file = _entry(cells, columns, finder)
                label = spellings.setdefault(unicodedata.normalize("NFC", label), label)
                splits.setdefault(split, {}).setdefault(label, []).append(file)
            except ValueError as error:
                problems.append(f"{path}, line {number}: {error}")
    if problems:
        raise UserError(*problems)
    _warn_of_twins(path, sorted(spellings.values()))
    return splits


def _rows(path: Path) -> list[Row]:
    """The rows that hold something, split at the delimiter that gives the most entries."""
    text = read_text(path)
    start = "\n".join(text.splitlines()[:SNIFFED_LINES])
    try:
        delimiter = max(DELIMITERS, key=lambda d: sum(_is_entry(c) for _, c in _parse(start, d)))
        return list(_parse(text, delimiter))
    except csv.Error as error:
        raise UserError(f"{path} isn't a CSV file, or a quote in it is never closed.") from error


def _parse(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        is_comment = cells and cells[0].startswith("#") and not _is_entry(cells)
        if any(cells) and not (is_comment and not _named_columns(cells)):
            yield reader.line_num, cells


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(_SUFFIXES)


def _is_entry(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(map(_is_image, cells))


def _named_columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return {
        column: names.index(found[0])
        for column, known in HEADERS.items()
        if (found := [name for name in known if name in names])
    }


def _columns(header: list[str], entry: list[str], where: str) -> Columns:
    """By their names or, where those are unknown, by what the first entry holds."""
    named = _named_columns(header)
    images = [i for i, cell in enumerate(entry) if _is_image(cell)]
    path = named["path"] if named.get("path") in images else images[0]
    others = [i for i, cell in enumerate(entry) if cell and i not in (path, *named.values())]
    split = named.get("split")
    if split is None and len(others) + ("label" in named) > 1:
        split = next((i for i in reversed(others) if entry[i].lower() in SPLIT_NAMES), None)
    labels = [named["label"]] if "label" in named else [i for i in others if i != split]
    if len(labels) != 1:
        raise UserError(
            f"{where}: it isn't clear which column has the labels. "
            "Name the columns in a first row: path, label and, if there is one, split."
        )
    return Columns(path, labels[0], split, len(header) if named else len(entry))


def _entry(cells: list[str], columns: Columns, finder: "_Finder") -> tuple[str, str, Path]:
    if any(cells[columns.width :]):
        raise ValueError("the row has too many cells. Put quotes round a name with a comma in it.")
    if any("\n" in cell and _SWALLOWED.search(cell) for cell in cells):
        raise ValueError("a quote that opens on or above this line is never closed.")
    cells = cells + [""] * columns.width
    name, label = cells[columns.path], cells[columns.label]
    if not (name and label):
        raise ValueError("a row needs an image file and a label. Complete it, or remove it.")
    if columns.split is None:
        return "", label, finder.find(name)
    if (split := cells[columns.split]).lower() not in SPLIT_NAMES:
        raise ValueError(f'the split is "{split}", but it should be train, val or test.')
    return SPLIT_NAMES[split.lower()], label, finder.find(name)


class _Finder:
    """Finds a file whose path may have been written on another computer."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path:
        for folder in self.folders:
            if os.path.isfile(path := folder / name):  # noqa: PTH113, as it never raises
                return path
        written = PureWindowsPath(name)
        # The start of another computer's absolute path means nothing here.
        starts = range(1, len(written.parts)) if written.anchor else [0]
        for start in starts:
            for folder in self.folders:
                if found := self._in_any_case(folder, written.parts[start:]):
                    return found
        raise ValueError(f"there is no file {name} in {self.folders[0]}.")

    def _in_any_case(self, path: Path, parts: Sequence[str]) -> Path | None:
        for part in parts:
            matches = (
                [path / part]
                if os.path.lexists(path / part)
                else self._listing(path).get(_folded(part), [])
            )
            if len(matches) != 1:
                return None
            path = matches[0]
        return path if path.is_file() else None

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            for path in folder.glob("*"):
                self._listings[folder].setdefault(_folded(path.name), []).append(path)
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _warn_of_twins(path: Path, labels: list[str]) -> None:
    first: dict[str, str] = {}
    for label in labels:
        if (twin := first.setdefault(_folded(label).rstrip("."), label)) != label:
            warn(f'{path} has the labels "{twin}" and "{label}". They are read as two classes.')
