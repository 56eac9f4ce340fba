"""Hugging Face data sets, on the Hub or in Parquet files, unpacked into the cache."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from fsl_core.console import note
from fsl_core.data.io.cache import built_once, go_without, scratch_folder
from fsl_core.data.io.file_errors import reading
from fsl_core.data.io.formats import IMAGE_SUFFIXES
from fsl_core.data.io.hub_rows import WHOLE, holds_images, keep_usable_splits, read_rows
from fsl_core.data.io.sources import file_stamp
from fsl_core.errors import UserError
from fsl_core.files import digest

UNPACKED_FORMAT = 1
SAVED_TO_DISK = ("dataset_dict.json", "state.json")
NAME = re.compile(r"(?P<path>[^:@]+)(:(?P<name>[^@]+))?(@(?P<revision>.+))?")
"""Its groups are arguments of `load_dataset`, whose `name` is the configuration's."""
Listed = dict[str, list[tuple[Path, str, str]]]


def is_hub_data(path: Path) -> bool:
    """Tell whether a file or a folder holds images as Hugging Face's `datasets` stores them.

    Args:
        path: Any path.

    Returns:
        Whether it is or has Parquet files with images inside, or is from `save_to_disk`.
    """
    files = _list_files(path)
    if any(file.suffix == ".arrow" for file in files):
        return any((path / name).is_file() for name in SAVED_TO_DISK)
    return any(_has_bytes(file) for file in files if file.suffix == ".parquet")


def unpack_hub_data(
    source: Path | str, image_column: str | None = None, label_column: str | None = None
) -> Listed:
    """Write the images of a Hugging Face data set into the cache, unless they are there already.

    Args:
        source: A path that `is_hub_data`, or a name on the Hub: `owner/name`, which may be
            followed by `:configuration` and by `@revision`.
        image_column: The column of images, if it isn't clear.
        label_column: The column of labels, if it isn't clear.

    Returns:
        By split, each labelled image's file, class and group. Data with one split has the key "".
    """
    columns, named = (image_column, label_column), None
    if isinstance(source, Path):
        files = _list_files(source)
    else:
        named = _load_named(source)
        files = [Path(each["filename"]) for data in named.values() for each in data.cache_files]

    def fill(folder: Path) -> None:
        _unpack(named or _load_files(Path(source)), source, folder, *columns)

    key = digest(UNPACKED_FORMAT, [file_stamp(file.absolute()) for file in files], columns)
    try:
        folder = built_once("archives", key, fill)
    except OSError as error:
        go_without(error)
        fill(folder := scratch_folder())
    listed = json.loads((folder / "index.json").read_bytes())
    return {
        split: [(folder / file, label, group) for file, label, group in rows]
        for split, rows in listed.items()
    }


def _list_files(path: Path) -> list[Path]:
    """List a data set's tables and descriptions. One with folders of image files has none."""
    if not path.is_dir():
        return [path]
    found, with_images = [], 0
    for home, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name[0] != "."]
        with_images += any(name.lower().endswith(tuple(IMAGE_SUFFIXES)) for name in names)
        if with_images > 1:
            return []
        kept = (".parquet", ".arrow", "README.md", "dataset_info.json", *SAVED_TO_DISK)
        found += [Path(home, n) for n in names if n.endswith(kept) and not n.startswith(".")]
    return sorted(found)


def _has_bytes(file: Path) -> bool:
    from pyarrow import ArrowException, parquet

    with reading(file, ArrowException):
        return any("binary" in str(kind) for kind in parquet.read_schema(file).types)


def _import_datasets(source: Path | str) -> Any:
    try:
        from datasets import load_dataset  # noqa: F401, as a folder named datasets would import
    except ImportError:
        what = "is a Hugging Face data set, which"
        if not isinstance(source, Path):
            what = "is no folder or file, and a data set on the Hub"
        raise UserError(
            f"{source} {what} needs the `datasets` extra: pip install datasets"
        ) from None
    import datasets

    return datasets


def _load_files(path: Path) -> Any:
    datasets, path = _import_datasets(path), path.absolute()
    if any((path / name).is_file() for name in SAVED_TO_DISK):
        with _explained(f"can't read {path}"):
            found = datasets.load_from_disk(str(path))
        return datasets.DatasetDict(
            found if isinstance(found, dict) else {WHOLE: found}
        ).with_format()
    for file in (each for each in _list_files(path) if each.suffix == ".parquet"):
        _has_bytes(file)  # which names a damaged one
    home, files = (path, None) if path.is_dir() else (path.parent, path.name)
    with _explained(f"can't read {path}"):  # streaming, so that the library makes no copy
        return datasets.load_dataset(str(home), data_files=files, streaming=True)


def _load_named(name: str) -> Any:
    datasets, match = _import_datasets(name), NAME.fullmatch(name)
    was_offline, is_offline = datasets.config.HF_HUB_OFFLINE, os.environ.get("FSL_OFFLINE", "0")
    datasets.config.HF_HUB_OFFLINE = was_offline or is_offline not in ("", "0")
    advice = "Check the name. For a private or gated one, run `hf auth login` or set HF_TOKEN."
    try:
        with _explained(f"{name} is no folder or file, and the Hub didn't give it", advice):
            return datasets.load_dataset(**match.groupdict() if match else {"path": name})
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline


@contextmanager
def _explained(problem: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the library raises many kinds
        cause = " ".join(str(error.__cause__ or error).split())[:400].rstrip(".")
        raise UserError(f"{problem}: {cause}. {advice}".strip()) from None


def _unpack(
    splits: Any, source: Path | str, folder: Path, image: str | None, label: str | None
) -> None:
    """Write each image's file as it is stored, and index.json."""
    if not all(map(holds_images, splits.values())):
        raise UserError(f"{source} has no column of images. For a table of files, give the table.")
    home = Path(source) if Path(source).is_dir() else Path(source).parent
    listed: dict[str, list[tuple[str, str, str]]] = {}
    with _explained(f"can't read {source}"):
        splits = keep_usable_splits(splits, label)
    for split, data in splits.items():
        note(f"unpacking {source if split == WHOLE else f'the {split} split of {source}'}")
        (folder / split).mkdir()
        rows = listed["" if split == WHOLE else split] = []
        for row in _guarded(read_rows(data, False, image, label), source):
            if isinstance(row.image, Path):
                file = str((home / row.image).absolute())
            else:
                own = re.sub(r"[^\w.-]", "_", PurePosixPath(row.file).name, flags=re.ASCII)[-80:]
                file = f"{split}/row{row.place:07}{'_' * bool(own)}{own}"
                (folder / file).write_bytes(row.image)
            rows.append((file, str(row.label), row.group))
    (folder / "index.json").write_text(json.dumps(listed))


def _guarded(rows: Iterator[Any], source: Path | str) -> Iterator[Any]:
    """Explain a failure to read, but not one to write, which is the cache's."""
    with _explained(f"can't read {source}"):
        yield from rows
