"""Files that list images and their labels, as spreadsheets, tools and people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fsl_core import UserError, note
from fsl_core.data import IMAGE_SUFFIXES, SPLIT_NAMES, ClassNames
from fsl_plugins.datasets.finder import Finder
from fsl_plugins.datasets.tables import TABLE_SUFFIXES, is_image_name, read_table
from fsl_plugins.datasets.text import read_text

MANIFEST_SUFFIXES = (".csv", ".tsv")
DELIMITERS = "\t;|, "
SNIFFED_LINES, SNIFFED_ROWS = 200, 20
HEADERS = {
    "path": ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img"),
    "label": (
        *("label", "class", "classname", "labelname"),
        *("category", "target", "labels", "choice"),
    ),
    "split": ("split", "set", "subset", "partition"),
    "group": ("group", "groupid"),
    "val": ("isvalid", "isval", "isvalidation"),
    "test": ("istest",),
}
"""The names of each column, best first, without case, spaces or punctuation.

`val` and `test` are flags, as fastai writes them: the other rows are for training.
"""
BITS = {"0": False, "0.0": False, "1": True, "1.0": True}
FLAGS = BITS | {"false": False, "true": True, "no": False, "yes": True, "": False}
_SWALLOWED = re.compile("|".join(map(re.escape, IMAGE_SUFFIXES)), re.I)
"""Finds further rows inside one cell."""
IDS_ADVICE = (
    "If it has ids, name their column and the images' folder: dataset.path_column and "
    "dataset.images, or --path-column and --images."
)

ClassFiles = dict[str, list[Path]]
Parts = dict[str, tuple[ClassFiles, Path]]
"""By split: the files of each class, and where they are. Data with no split has one part."""
Row = tuple[int, list[str]]
Headers = Mapping[str, Sequence[str]]


class NoEntries(UserError):
    """The file lists no labelled images, so it may be no manifest at all."""


class Columns(NamedTuple):
    path: int
    label: int | dict[int, str]
    """Its column or, where each class has a column of 0 and 1, their names."""
    split: int | dict[int, str] | None
    """Its column or, where a split has a column of flags, their names."""
    width: int


def read_manifest(
    path: Path,
    finder: Finder | None = None,
    chosen: Mapping[str, str | None] = {},
    headers: Headers = HEADERS,
    read: Callable[[Path], str] = read_text,
    groups: dict[Path, str] | None = None,
) -> dict[str, ClassFiles]:
    """Read a table of images and their labels: delimited text, a workbook, JSON or Parquet.

    Args:
        path: The manifest.
        finder: Finds the files that it names. By default they are looked for beside it.
        chosen: The names of the `path` and `label` columns, where the user gave them.
        headers: The usual names of each column.
        read: Gives a file's text.
        groups: Is given the group of each file that has one, if there is a column of them.

    Returns:
        The files of each class, by split. Without a split column, the one split is named "".
    """
    headers, finder = choose_headers(headers, chosen), finder or Finder(path)
    rows = _read_rows(path, finder, headers, read)
    first = next(i for i, (_, cells) in enumerate(rows) if _is_entry(cells))
    above = [row for row in rows[:first] if sum(map(bool, row[1])) > 1]
    unlabelled = {n for n, cells in rows[:first] if cells[1:] and any(map(is_image_name, cells))}
    titled = [row for row in above if find_columns(row[1], headers)]
    line, header = (titled or above or [(0, [])])[-1]
    where, named = f"{path}, line {line or rows[first][0]}", find_columns(header, headers)
    for column in (column for column, name in chosen.items() if name and column not in named):
        listed = f"It has: {', '.join(header)}." if header else "It has no row of names."
        raise UserError(f'{where}: there is no column "{chosen[column]}". {listed}')
    columns = _columns(header, named, [cells for _, cells in rows[first:]], where)
    group = named.get("group") if named.get("group") not in columns[:3] else None
    finder.look_beside([cells[columns.path] for _, cells in rows[first : first + 1]])
    splits: dict[str, ClassFiles] = {}
    names, problems = ClassNames(), []
    for number, cells in rows:
        is_body = number > line if titled else number >= rows[first][0] or number in unlabelled
        if is_body and cells != header:
            try:
                split, label, file = _entry(cells, columns, finder)
                splits.setdefault(split, {}).setdefault(names.spelling(label), []).append(file)
                if groups is not None and group is not None and cells[group : group + 1]:
                    groups[file] = cells[group]
            except ValueError as error:
                problems.append(f"{path}, line {number}: {error}")
    if problems:
        if not splits and "no file" in problems[0]:
            problems.append(
                "If the images are in another folder, name it: dataset.images, or --images."
            )
        raise UserError(*problems)
    if isinstance(columns.split, dict):
        _check_flags(splits, path)
    return splits


def choose_headers(headers: Headers, chosen: Mapping[str, str | None]) -> Headers:
    """Return `headers`, with the names that the user chose in place of the usual ones."""
    return {**headers, **{column: (_plain(name),) for column, name in chosen.items() if name}}


def _check_flags(splits: dict[str, ClassFiles], path: Path) -> None:
    train, val = (sum(map(len, splits.get(name, {}).values())) for name in ("train", "val"))
    if val > train:
        raise UserError(
            f"{path} flags {val} of {train + val} rows as valid, which may mean usable, and not "
            "for validation. Remove that column, or put a column `split` of train and val there."
        )


def _read_rows(
    path: Path, finder: Finder, headers: Headers, read: Callable[[Path], str]
) -> list[Row]:
    """The rows that hold something, split at the delimiter that gives the most entries."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        rows = [row for row in enumerate(read_table(path), 1) if any(row[1])]
        if any(_is_entry(cells) for _, cells in rows) or _with_suffixes(rows, finder, headers):
            return rows
        raise NoEntries(f"{path} has no row with an image file and a label. {IDS_ADVICE}")
    text = read(path)
    start = "\n".join(text.splitlines()[:SNIFFED_LINES])
    try:
        entries = {d: sum(_is_entry(row[1]) for row in parse_rows(start, d)) for d in DELIMITERS}
        delimiter = max(DELIMITERS[:-1], key=entries.__getitem__)
        rows = list(parse_rows(text, delimiter if entries[delimiter] or not entries[" "] else " "))
        if any(_is_entry(cells) for _, cells in rows):
            return rows
        for delimiter in DELIMITERS:
            if with_suffixes := _with_suffixes(list(parse_rows(text, delimiter)), finder, headers):
                return with_suffixes
    except csv.Error as error:
        raise UserError(f"{path} isn't a CSV file, or a quote in it is never closed.") from error
    raise NoEntries(
        f"{path} has no row with an image file and a label, such as `cat/1.jpg,cat`. Columns can "
        f"be separated by commas, semicolons, tabs, bars or a space. {IDS_ADVICE}"
    )


def parse_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Split delimited text into numbered rows of cells, without blank rows and comments."""
    if delimiter == " ":  # the last one alone, since a path may have others
        lines = enumerate((line.strip().rsplit(None, 1) for line in text.splitlines()), 1)
        yield from ((number, cells) for number, cells in lines if cells and cells[0][0] != "#")
        return
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        is_comment = cells and cells[0].startswith("#") and not _is_entry(cells)
        if any(cells) and not (is_comment and not find_columns(cells, HEADERS)):
            yield reader.line_num, cells


def _with_suffixes(rows: list[Row], finder: Finder, headers: Headers) -> list[Row] | None:
    """`rows`, with each id in place of its file's path, if a column has such ids."""
    full = [cells for _, cells in rows if sum(map(bool, cells)) > 1]
    columns = list(zip(*full, strict=False))
    named = find_columns(full[0], headers).get("path") if full else None
    # Labels may be numbers that happen to name files too, but they repeat. A nameless first column
    # is a table's row numbers.
    order = sorted(
        range(len(columns)), key=lambda i: (i != named, not columns[i][0], -len({*columns[i]}))
    )
    for column in order if named is None else order[:1]:
        if finder.look_beside(columns[column][:SNIFFED_ROWS]):
            for _, cells in (row for row in rows if len(row[1]) > column):
                if (found := finder.find(cells[column])) and is_image_name(found.name):
                    cells[column] = str(found.absolute())
            return rows if any(_is_entry(cells) for _, cells in rows) else None
    return None


def _is_entry(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(map(is_image_name, cells))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def find_columns(header: list[str], headers: Headers) -> dict[str, int]:
    """Find the place of each column of `headers` that a row of names has."""
    names = list(map(_plain, header))
    return {
        column: names.index(found[0])
        for column, known in headers.items()
        if (found := [name for name in known if name in names])
    }


def _columns(
    header: list[str], named: dict[str, int], entries: list[list[str]], where: str
) -> Columns:
    """By their names or, where those are unknown, by what the entries hold."""
    entry = entries[0]
    images = [i for i, cell in enumerate(entry) if is_image_name(cell)]
    path = named["path"] if named.get("path") in images else images[0]
    taken = (path, *(place for column, place in named.items() if column != "group"))
    others = [i for i, cell in enumerate(entry) if cell and i not in taken]
    flags: dict[int, str] = {named[name]: name for name in ("val", "test") if name in named}
    split: int | dict[int, str] | None = named.get("split", flags or None)
    if split is None and len(others) + ("label" in named) > 1:
        split = next((i for i in reversed(others) if entry[i].lower() in SPLIT_NAMES), None)
    labels = [named["label"]] if "label" in named else [i for i in others if i != split]
    labels = [i for i in labels if i != named.get("group")] or labels  # it may be all there is
    width = len(header) if named else len(entry)
    if len(labels) == 1:
        return Columns(path, labels[0], split, width)
    bits = {cells[i] for cells in entries if cells != header for i in labels if i < len(cells)}
    if labels and len(header) >= len(entry) and bits <= BITS.keys():
        return Columns(path, {i: header[i] for i in labels}, split, width)
    words = [i for i in labels if not re.fullmatch(r"-?[\d.]+", entry[i])]
    if not header and len(words) == 1 and len(labels) > 2:  # the rest may be a box
        note(f"{where}: taking column {words[0] + 1} for the labels, as the others are numbers")
        return Columns(path, words[0], split, width)
    raise UserError(
        f"{where}: it isn't clear which column has the labels. "
        + (
            f"Name one of {', '.join(header)} as dataset.label_column, or with --label-column."
            if header
            else "Name the columns in a first row: path, label and, if there is one, split."
        )
    )


def _entry(cells: list[str], columns: Columns, finder: Finder) -> tuple[str, str, Path]:
    if any(cells[columns.width :]):
        raise ValueError("the row has too many cells. Put quotes round a name with a comma in it.")
    if any("\n" in cell and _SWALLOWED.search(cell) for cell in cells):
        raise ValueError("a quote that opens on or above this line is never closed.")
    cells = cells + [""] * (columns.width + columns.path)
    if isinstance(columns.label, dict):
        labels = [name for place, name in columns.label.items() if BITS.get(cells[place])]
    else:
        labels = [cells[columns.label]]
    if len(labels) > 1 or (labels and labels[0].startswith('{"choices"')):
        raise ValueError(f"an image has one class, but this has {' and '.join(labels)}.")
    if not ((name := cells[columns.path]) and any(labels)):
        raise ValueError("a row needs an image file and a label. Complete it, or remove it.")
    split = _read_split(cells, columns.split)
    if not (file := finder.find(name)):
        raise ValueError(f"there is no file {name} in {finder.folders[0]}.")
    return split, labels[0], file


def _read_split(cells: list[str], column: int | dict[int, str] | None) -> str:
    if column is None:
        return ""
    if isinstance(column, dict):
        if odd := [cells[place] for place in column if cells[place].lower() not in FLAGS]:
            raise ValueError(f'a split\'s flag is "{odd[0]}", but it should be true or false.')
        return next((name for at, name in column.items() if FLAGS[cells[at].lower()]), "train")
    if cells[column].lower() not in SPLIT_NAMES:
        raise ValueError(f'the split is "{cells[column]}", but it should be train, val or test.')
    return SPLIT_NAMES[cells[column].lower()]
