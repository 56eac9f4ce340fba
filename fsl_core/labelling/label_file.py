"""The labels on the disk: a manifest that `fit` reads, and beside it the skipped photos."""

import contextlib
import csv
import io
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from fsl_core.data.io.formats import IMAGE_SUFFIXES
from fsl_core.errors import CONTROLS, UserError
from fsl_core.files import atomic
from fsl_core.model.photos import read_photos

MANIFEST, SKIPPED = "labels.csv", ".skipped.csv"
COLUMNS = ["path", "label"]
SKIP = ""
"""The label of a skipped photo."""

Row = dict[str, str]
Labels = Mapping[Path, str | None]
"""By each photo's absolute path: its class, `SKIP`, or None for neither."""


class LabelFile:
    """The labels in a folder, which one process at a time may change.

    A user may edit the manifest too: further columns, and rows of other photos, are kept.

    Args:
        folder: It is made if need be.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder.resolve(), folder / MANIFEST
        self._lock = FileLock(self.folder / ".lock", timeout=0, thread_local=False)
        self._contents: list[bytes] = []
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            problem = f"another `fsl label` is writing in {folder}. Use its page, or stop it."
            raise UserError(problem) from None
        except OSError as error:
            raise UserError(f"can't write in {folder}: {error.strerror}.") from error

    def close(self) -> None:
        """Let another process have the folder."""
        self._lock.release()

    def read(self) -> dict[Path, Row]:
        """Return each labelled or skipped photo's row, the latest last. Don't change them."""
        contents = [_read_bytes(self.folder / name) for name in (MANIFEST, SKIPPED)]
        if contents != self._contents:
            self._columns, labelled = self._parse(MANIFEST, contents[0])
            skipped = self._parse(SKIPPED, contents[1])[1]
            self._rows = {path: row for path, row in skipped.items() if path not in labelled}
            self._rows |= labelled
            self._contents = contents
        return self._rows

    def write(self, labels: Labels) -> Labels:
        """Change some labels, on the disk by the time that this returns. Return the old ones."""
        rows = dict(self.read())
        before = {path: rows[path]["label"] if path in rows else None for path in labels}
        for path, label in labels.items():
            row = rows.pop(path, None) or {"path": self._spell(path)}
            if label is not None:
                rows[path] = row | {"label": label}
        contents = [
            _format(self._columns, (row for row in rows.values() if row["label"])),
            _format(self._columns, (row for row in rows.values() if not row["label"])),
        ]
        # The manifest comes last and wins, so a kill between the two loses no label.
        for name, place in ((SKIPPED, 1), (MANIFEST, 0)):
            if contents[place] != self._contents[place]:
                _write_bytes(self.folder / name, contents[place])
        self._rows, self._contents = rows, contents
        return before

    def _spell(self, path: Path) -> str:
        """Write a path from the manifest's folder, so that the two can move together."""
        with contextlib.suppress(ValueError):  # on another of Windows's drives
            path = Path(os.path.relpath(path, self.folder))
        text = path.as_posix()
        return text if text[0].isalnum() or text[0] in "./" else f"./{text}"  # and never a formula

    def _parse(self, name: str, content: bytes) -> tuple[list[str], dict[Path, Row]]:
        rows: dict[Path, Row] = {}
        try:
            reader = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), ""), restval="")
            columns = list(reader.fieldnames or COLUMNS)
            if not set(COLUMNS) <= set(columns) or len(set(columns)) < len(columns):
                raise ValueError("its first row must name the columns path and label, once each")
            for row in reader:
                path = Path(os.path.normpath(self.folder / row["path"]))
                if None in row or path in rows:
                    raise ValueError(f"line {reader.line_num} is too long, or repeats a photo")
                rows[path] = row | {"label": row["label"].strip()}
        except (ValueError, csv.Error) as error:
            cause = "it isn't in UTF-8" if isinstance(error, UnicodeError) else error
            raise UserError(
                f"can't go on with {self.path.with_name(name)}: {cause}. Mend it, with commas "
                "between its cells, or choose another --out."
            ) from error
        return columns, rows


def can_be_listed(path: Path) -> bool:
    """Whether `fit` would find a photo by its path in a manifest."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not CONTROLS.search(str(path))


def check_classes(new: set[str], old: Iterable[str], example: Path) -> None:
    """Refuse `new` class names if `fit` wouldn't read them back beside the `old` ones."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, MANIFEST)
        rows = ({"path": str(example), "label": name} for name in sorted(new.union(old)))
        path.write_bytes(_format(COLUMNS, rows))
        try:
            read = {name for split in read_photos(path).values() for name in split.classes}
        except UserError as error:
            raise UserError(str(error).replace(str(path), MANIFEST)) from error
    if lost := new - read:
        raise UserError(f'`fsl fit` wouldn\'t take "{min(lost)}" for a class. Choose another name.')


def _format(columns: list[str], rows: Iterable[Row]) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror}.") from error


def _write_bytes(path: Path, content: bytes) -> None:
    try:
        with atomic(path) as partial, partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file in its place
    except OSError as error:
        raise UserError(f"can't write {path}: {error.strerror}.") from error
