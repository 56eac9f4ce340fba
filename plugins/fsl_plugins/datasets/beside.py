"""Tables of labels beside folders of images, where the folders may be batches and not classes."""

import contextlib
import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from fsl_core import UserError, counted, note, warn
from fsl_core.data import SPLIT_NAMES, reading
from fsl_plugins.datasets.manifest import (
    DELIMITERS,
    ClassFiles,
    Headers,
    Parts,
    find_columns,
    parse_rows,
)
from fsl_plugins.datasets.tables import JSON_SUFFIXES, TABLE_SUFFIXES, is_image_name, read_table

NO_COLUMN = "none"
"""As the label column, it says that the folders are the classes whatever a table says."""
BY_FOLDERS = (
    f"If the folders are the classes, give --label-column {NO_COLUMN}, or "
    f"dataset.label_column={NO_COLUMN}."
)
MIN_LISTED = 10
"""Notes and settings name a few images too."""


class Place(NamedTuple):
    """What its folders say of an image."""

    split: str
    label: str


class Mention(NamedTuple):
    """A row that names an image."""

    cell: str
    images: list[Path]
    """Those that it may mean, since folders may repeat a file's name."""
    labels: list[str]
    """The label column's cell or, if no column is named so, all other cells."""


def relabel(
    parts: Parts, tables: Collection[Path], read: Callable[[Path], Parts], headers: Headers
) -> Parts | None:
    """Label images by the tables that contradict their folders, or raise if that isn't safe.

    Args:
        parts: The images by their folders' names. Those outside any have the name "".
        tables: Files that may list them.
        read: Reads one as a manifest.
        headers: The names of a manifest's columns.

    Returns:
        The images by the tables' labels, or None if no table contradicts the folders.
    """
    if not tables:
        return None
    places = {
        path.absolute(): Place(split, name)
        for split, (files, _) in parts.items()
        for name, paths in files.items()
        for path in paths
    }
    if not places:
        return None
    by_stem: dict[str, list[Path]] = {}
    for path in places:
        by_stem.setdefault(path.stem.casefold(), []).append(path)
    found: dict[Path, tuple[Place, Path]] = {}
    for table in tables:
        try:
            mentions, is_named = _find_mentions(table, by_stem, headers)
            if _is_harmless(mentions, is_named, places):
                continue
            listed = _list_places(read(table), table, places)
            if _matches_folders(listed, places):
                continue
            _refuse_doubtful(table, listed, is_named, places)
        except UserError as error:
            raise UserError(
                *error.problems,
                f"{table} lies beside the images, and may hold their labels. {BY_FOLDERS}",
            ) from error
        for path, place in listed.items():
            if (earlier := found.setdefault(path, (place, table)))[0].label != place.label:
                raise UserError(
                    f"{earlier[1]} and {table} give {path.name} different labels. "
                    f"Give the one that you mean as the data. {BY_FOLDERS}"
                )
    return _gather(found, places, parts) if found else None


def _find_mentions(
    table: Path, by_stem: Mapping[str, list[Path]], headers: Headers
) -> tuple[list[Mention], bool]:
    """A table's rows that name images, and whether it has a column that is named as labels."""
    home = f"{table.absolute().parent}{os.sep}"
    best: tuple[list[Mention], bool] = [], False
    for rows in _readings(table):
        mentions: list[Mention] = []
        columns: dict[str, int] = {}
        for cells in rows:
            order = sorted(range(len(cells)), key=lambda i: not is_image_name(cells[i]))
            cells_but_label = (i for i in order if i != columns.get("label"))
            named = ((i, _find_images(cells[i], by_stem, home)) for i in cells_but_label)
            # A name in a regional encoding matches no file, but is still an image's.
            hits = (
                (i, images)
                for i, images in named
                if images or ("\ufffd" in cells[i] and is_image_name(cells[i]))
            )
            if hit := next(hits, None):
                others = [i for i in range(len(cells)) if i != hit[0]]
                labels = [cells[i] for i in others if columns.get("label", i) == i and cells[i]]
                mentions.append(Mention(cells[hit[0]], hit[1], labels))
            elif not mentions:
                columns = find_columns(cells, headers) or columns
        if sum(bool(m.labels) for m in mentions) > sum(bool(m.labels) for m in best[0]):
            best = mentions, "label" in columns
    return best


def _readings(table: Path) -> Iterable[list[list[str]]]:
    """The ways to split a file into cells. A file that lists no images needn't be well-formed."""
    suffix = table.suffix.lower()
    if suffix in JSON_SUFFIXES:
        with contextlib.suppress(UserError):
            yield read_table(table)
    elif suffix in TABLE_SUFFIXES:
        yield read_table(table)
        return
    with reading(table):  # files' names are mostly ASCII, which this keeps in any encoding
        text = table.read_bytes().replace(b"\0", b"").decode(errors="replace")
    if suffix in JSON_SUFFIXES:  # nested, as COCO's is, so that no label is beside its image
        yield [[name, "?"] for name in set(re.findall(r'"([^"]*)"', text)) if is_image_name(name)]
        return
    for delimiter in DELIMITERS:
        with contextlib.suppress(csv.Error):
            yield [cells for _, cells in parse_rows(text, delimiter)]


def _find_images(cell: str, by_stem: Mapping[str, list[Path]], home: str) -> list[Path]:
    """The images that a cell may mean. Those in the table's own folder, `home`, come first."""
    *folders, name = cell.casefold().replace("\\", "/").split("/")
    images = by_stem.get(name.rpartition(".")[0] if is_image_name(name) else name, [])
    images = [path for path in images if str(path).startswith(home)] or images
    if folders and len(images) > 1:
        return [path for path in images if path.parent.name.casefold() == folders[-1]] or images
    return images


def _is_harmless(mentions: list[Mention], is_named: bool, places: Mapping[Path, Place]) -> bool:
    """Whether a table lists no images, has nothing like labels, or repeats the folders' names."""
    mentions = [each for each in mentions if each.labels]
    if not any(is_image_name(each.cell) or not each.cell.isdigit() for each in mentions):
        needed = len(places) / 2  # any table has numbers, and some are files' names by chance
    elif is_named:
        needed = 1
    else:
        needed = max(min(len(places) / 2, MIN_LISTED), 2)
    if not mentions or len(mentions) < needed:
        return True
    counts = Counter(label for each in mentions for label in each.labels)
    # Checksums and captions don't repeat, as classes do.
    if not is_named and all(n == 1 or c.lower() in SPLIT_NAMES for c, n in counts.items()):
        return True
    return all(
        {_fold(places[path].label) for path in each.images} & set(map(_fold, each.labels))
        for each in mentions
    )


def _list_places(listed: Parts, table: Path, places: Mapping[Path, Place]) -> dict[Path, Place]:
    """An image's split is the table's for it, or else its folder's, or else the table's name."""
    names = (SPLIT_NAMES.get(name.lower()) for name in (table.stem, table.parent.name))
    by_name = Place(next(filter(None, names), ""), "")
    return {
        path: Place(split or places.get(path, by_name).split or by_name.split, label)
        for split, (files, _) in listed.items()
        for label, paths in files.items()
        for path in map(Path.absolute, paths)
    }


def _matches_folders(listed: Mapping[Path, Place], places: Mapping[Path, Place]) -> bool:
    """Whether the labels are the folders' names, or a number for each folder."""
    pairs = {(places[path].label, each.label) for path, each in listed.items() if path in places}
    folders, labels = {folder for folder, _ in pairs}, {label for _, label in pairs}
    is_one_to_one = len(pairs) == len(folders) == len(labels) > 1 and "" not in folders
    return is_one_to_one and all(b.isdigit() or _fold(a) == _fold(b) for a, b in pairs)


def _refuse_doubtful(
    table: Path, listed: Mapping[Path, Place], is_named: bool, places: Mapping[Path, Place]
) -> None:
    home = table.absolute().parent
    own = {path: place for path, place in places.items() if path.is_relative_to(home)}
    splits = {own[path].split for path in listed if path in own}
    folders = {_fold(place.label) for place in own.values() if place.split in splits}
    advice = "To learn its labels, give the table itself as the data."
    if len(folders) > 1 and not is_named:
        raise UserError(
            f"{table} has no column that is named as labels. To learn one, name it with "
            "--label-column or dataset.label_column, or give the table itself as the data."
        )
    differing = [p for p in listed if p in own and _fold(own[p].label) != _fold(listed[p].label)]
    if differing and len(folders) > 1 and folders & {_fold(each.label) for each in listed.values()}:
        path = differing[0]
        raise UserError(
            f"{table} and the folders disagree on {counted(len(differing), 'image')}: it labels "
            f'{Path(*path.parts[-2:])} "{listed[path].label}". {advice}'
        )


def _gather(
    found: Mapping[Path, tuple[Place, Path]], places: Mapping[Path, Place], parts: Parts
) -> Parts:
    tables = list(dict.fromkeys(table for _, table in found.values()))
    touched = {places[path].split for path in found if path in places}
    unlisted = [p for p, place in places.items() if place.split in touched and p not in found]
    labels = {place.label for place, _ in found.values()}
    if len(unlisted) > len(found) and len({places[path].label for path in unlisted}) > 1:
        raise UserError(
            f"{tables[0]} labels only {len(found)} of the {len(found) + len(unlisted)} images "
            f"beside it. To learn its labels, give the table itself as the data. {BY_FOLDERS}"
        )
    note(f"taking the labels from {', '.join(map(str, tables[:3]))}, and not the folders' names")
    relabelled: dict[str, tuple[ClassFiles, Path]] = {}
    for path, (place, table) in found.items():
        files, _ = relabelled.setdefault(place.split, ({}, parts.get(place.split, ({}, table))[1]))
        files.setdefault(place.label, []).append(path)
    for split, (files, origin) in parts.items():
        # Another split's folders are classes only if they have the tables' labels for names.
        if split not in touched and files.keys() & labels:
            relabelled.setdefault(split, ({n: each for n, each in files.items() if n}, origin))
        elif split not in touched:
            unlisted += [path for each in files.values() for path in each]
    if unlisted:
        warn(f"no table lists {counted(len(unlisted), 'image')}, such as {unlisted[0]}: not used.")
    if len(relabelled) == len(parts) == 1:  # a name alone doesn't make a lone part a split
        return dict(zip(parts, relabelled.values(), strict=True))
    return relabelled


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
