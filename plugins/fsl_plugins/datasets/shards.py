"""ImageNet's images in Parquet or tar files, read where they lie, without unpacking."""

import itertools
import json
import re
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsl_core import ImageSource, UserError, counted, digest, progress
from fsl_core.data import cached_index, file_stamp, reading

INDEX_FORMAT = 1
WNID = re.compile(r"n\d{8}")
"""A WordNet id, which names a class of ImageNet."""
MAX_SHARDS_NAMED = 5
PARQUET_BATCH, PARQUET_BUFFER_BYTES = 32, 1 << 20

Index = NDArray[np.void]
"""A structured array with a row for each image: the fields of `Sample`, and its `shard`."""


class Sample(NamedTuple):
    """One image in a shard."""

    wnid: str
    """Its class, or empty if the shard doesn't say."""
    stem: str
    """Its file's name in ILSVRC-2012, without the suffix, or empty if the shard doesn't say."""
    start: int
    """Its row in a Parquet file, or its first byte in a tar file."""
    size: int = 0
    """Its bytes in a tar file."""


class ShardFormat(ABC):
    """One way in which ImageNet is packed. Its splits are `train` and `validation`."""

    pattern: str
    """A shard's file name, as a regular expression in which `{split}` stands for the split."""

    def find(self, folder: Path, split: str) -> list[Path]:
        """Return the shards of a split that `folder` has, sorted."""
        return sorted(path for path in folder.iterdir() if self._match(path, split))

    def count(self, shards: Sequence[Path], split: str) -> int:
        """Return how many shards a whole split has, given some of them, or 0 if nothing tells."""
        return 0

    @abstractmethod
    def scan(self, shard: Path) -> Iterator[Sample]:
        """List a shard's images without reading them."""

    @abstractmethod
    def read(self, shard: Path, images: Index) -> Iterator[bytes]:
        """Yield the content of some of a shard's images, which are given in the shard's order."""

    def index(self, shards: Sequence[Path], split: str) -> Index:
        """Return the index of a whole split, from the cache if the shards haven't changed."""
        if "<number>" in self.pattern:
            self._require_all(shards, split)
        return self._cached_index(shards)

    def _cached_index(self, shards: Sequence[Path]) -> Index:
        key = digest(INDEX_FORMAT, type(self).__name__, [file_stamp(path) for path in shards])
        return cached_index(key, lambda: self._scan_all(shards))

    def _scan_all(self, shards: Sequence[Path]) -> Index:
        parts = []
        with progress("indexing shards", len(shards)) as advance:
            for number, shard in enumerate(shards):
                with reading(shard):
                    samples = self.scan(shard)
                    while some := list(itertools.islice(samples, 10_000)):
                        parts.append(_as_index(some, number))
                advance()
        return np.concatenate(parts or [_as_index([], 0)])

    def _match(self, path: Path, split: str) -> Any:
        return re.fullmatch(self.pattern.replace("{split}", split), path.name)

    def _require_all(self, shards: Sequence[Path], split: str) -> None:
        """Raise a `UserError` unless the shards are numbered from 0 up, and come from one copy."""
        found, name = [self._match(path, split) for path in shards], shards[0].name
        numbers = {int(each["number"]) for each in found}
        if len(numbers) < len(shards) or len({m.groupdict().get("count") for m in found}) > 1:
            raise UserError(f"{shards[0].parent} mixes the shards of two copies. Keep one.")
        start, end = found[0].span("number")
        absent = sorted(set(range(max(self.count(shards, split), max(numbers) + 1))) - numbers)
        if missing := [f"{name[:start]}{n:0{end - start}}{name[end:]}" for n in absent]:
            more = ", …" if len(missing) > MAX_SHARDS_NAMED else ""
            raise UserError(
                f"{shards[0].parent} lacks {counted(len(missing), 'shard')} of ImageNet: "
                f"{', '.join(missing[:MAX_SHARDS_NAMED])}{more}. Finish the download."
            )


class Parquet(ShardFormat):
    """Hugging Face's ILSVRC/imagenet-1k, with the columns `image` {bytes, path} and `label`."""

    pattern = r"{split}-(?P<number>\d{1,5})-of-(?P<count>\d{1,5})(-\w+)?\.parquet"

    def count(self, shards: Sequence[Path], split: str) -> int:
        return int(self._match(shards[0], split)["count"])

    def scan(self, shard: Path) -> Iterator[Sample]:
        with self._open(shard) as file:
            columns = {file.schema.column(i).path for i in range(len(file.schema))}
            if not {"image.bytes", "label"} <= columns:
                raise ValueError("it lacks the columns image.bytes and label")
            wanted = sorted(columns & {"image.path", "label"})
            rows = file.read(wanted, use_threads=False).to_pylist()
        for number, row in enumerate(rows):
            yield _sample(row["label"], (row.get("image") or {}).get("path"), number)

    def read(self, shard: Path, images: Index) -> Iterator[bytes]:
        rows, first = images["start"], 0
        with self._open(shard) as file:
            for group in range(file.num_row_groups):
                count = file.metadata.row_group(group).num_rows
                wanted = set((rows[(rows >= first) & (rows < first + count)] - first).tolist())
                first += count
                if not wanted:
                    continue
                batches = file.iter_batches(PARQUET_BATCH, [group], ["image.bytes"], False)
                cells = (cell for batch in batches for cell in batch.column(0))
                for row, cell in enumerate(itertools.islice(cells, max(wanted) + 1)):
                    if row in wanted:
                        yield (cell.as_py() or {}).get("bytes") or b""

    @contextmanager
    def _open(self, shard: Path) -> Iterator[Any]:
        from pyarrow import ArrowException, parquet

        buffering = {"buffer_size": PARQUET_BUFFER_BYTES, "pre_buffer": False}
        with reading(shard, ArrowException), parquet.ParquetFile(shard, **buffering) as file:
            yield file


class _Tar(ShardFormat):
    def read(self, shard: Path, images: Index) -> Iterator[bytes]:
        with shard.open("rb") as file:
            for start, size in zip(images["start"].tolist(), images["size"].tolist(), strict=True):
                file.seek(start)
                yield file.read(size)


class WebDataset(_Tar):
    """Hugging Face's timm/imagenet-1k-wds, whose tar files have KEY.jpg, KEY.cls and KEY.json."""

    pattern = r"(.*-)?{split}-(?P<number>\d{1,5})\.tar"
    published = {"train": (1024, 1_281_167), "validation": (64, 50_000)}
    """The shards of each split, and the images that they share evenly."""

    def count(self, shards: Sequence[Path], split: str) -> int:
        """No name tells how many shards there are. _info.json does, and so does a shard's size."""
        if (info := shards[0].with_name("_info.json")).is_file():
            with reading(info):
                listed = json.loads(info.read_bytes())["splits"].get(split, {}).get("filenames")
            if listed:
                return len(listed)
        count, images = self.published[split]
        return count if abs(len(self._cached_index(shards[:1])) - images / count) < 1 else 0

    def scan(self, shard: Path) -> Iterator[Sample]:
        samples: dict[str, dict[str, Any]] = {}
        with shard.open("rb") as file:
            for member, content in _members(file):
                key, _, suffix = member.name.rpartition(".")
                if PurePosixPath(member.name).name.startswith("."):
                    continue
                if suffix == "json":
                    samples.setdefault(key, {})["json"] = dict(json.load(content))
                elif suffix == "cls":
                    samples.setdefault(key, {})["cls"] = int(content.read())
                elif suffix.lower() in ("jpg", "jpeg", "png", "webp"):
                    samples.setdefault(key, {})["image"] = member
        for key, sample in samples.items():
            if not (image := sample.get("image")):
                raise ValueError(f"{key} has no image")
            notes = sample.get("json", {})
            label, name = sample.get("cls", notes.get("label")), notes.get("filename", image.name)
            yield _sample(label, name, image.offset_data, image.size)


class OfficialTar(_Tar):
    """image-net.org's files: a tar of one tar for each class, and one of unlabelled images."""

    pattern = r"ILSVRC2012_img_{split}\.tar"

    def find(self, folder: Path, split: str) -> list[Path]:
        return super().find(folder, "val" if split == "validation" else split)

    def scan(self, shard: Path) -> Iterator[Sample]:
        with shard.open("rb") as file:
            for member, content in _members(file):
                name = PurePosixPath(member.name)
                if name.suffix == ".tar" and WNID.fullmatch(name.stem):
                    for image, _ in _members(content):
                        if stem := _jpeg_stem(image):
                            start = member.offset_data + image.offset_data
                            yield Sample(name.stem, stem, start, image.size)
                elif stem := _jpeg_stem(member):
                    yield Sample("", stem, member.offset_data, member.size)


FORMATS = (Parquet(), WebDataset(), OfficialTar())


class ShardedImages(ImageSource):
    """Some rows of an index. Neighbours in a shard are read in one sweep."""

    def __init__(self, form: ShardFormat, shards: Sequence[Path], index: Index) -> None:
        self.form, self.shards, self.index = form, shards, index

    def __len__(self) -> int:
        return len(self.index)

    def key(self) -> str:
        places = (self.index[field].tobytes() for field in ("shard", "start"))
        return digest("shards", [file_stamp(path) for path in self.shards], *places)

    def name(self, row: int) -> str:
        image = self.index[row]
        return f"{self.shards[image['shard']]}[{image['stem'].decode() or image['start']}]"

    def raw(self) -> Iterator[bytes]:
        turns = (np.diff(self.index["shard"]) != 0) | (np.diff(self.index["start"]) <= 0)
        for sweep in np.split(self.index, np.flatnonzero(turns) + 1):
            with reading(shard := self.shards[sweep["shard"][0]]):
                yield from self.form.read(shard, sweep)


@cache
def imagenet_wnids() -> list[str]:
    """Return the sorted WordNet ids of ILSVRC-2012's 1,000 classes, which labels count."""
    from timm.data import ImageNetInfo

    return sorted(ImageNetInfo().label_names())


def _sample(label: object, file_name: str | None, start: int, size: int = 0) -> Sample:
    if not isinstance(label, int) or not 0 <= label < len(imagenet_wnids()):
        raise ValueError(f"it has the label {label}, and ImageNet's are 0 to 999")
    wnid = imagenet_wnids()[label]
    # Hugging Face appends the class, which would change the order of n…_10 and n…_100.
    stem = PurePosixPath(file_name or "").stem.removesuffix(f"_{wnid}")
    if (named := WNID.search(stem)) and named[0] != wnid:
        raise ValueError(
            f"{file_name} has the label {label}, which is {wnid}. Labels must count "
            "ImageNet's 1,000 WordNet ids in sorted order"
        )
    return Sample(wnid, stem if named or stem.startswith("ILSVRC") else "", start, size)


def _as_index(samples: Iterable[Sample], shard: int) -> Index:
    rows = [(each.wnid, each.stem.encode(), each.start, each.size, shard) for each in samples]
    stem = f"S{max((len(row[1]) for row in rows), default=0) or 1}"
    fields = [("wnid", "S9"), ("stem", stem), ("start", "i8"), ("size", "i8"), ("shard", "i4")]
    return np.array(rows, fields)


def _members(file: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """The plain files of an uncompressed tar file."""
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member, content
        # tarfile takes a cut between two members for the end. A whole file ends in empty blocks.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError


def _jpeg_stem(member: tarfile.TarInfo) -> str:
    name = PurePosixPath(member.name)
    is_image = name.suffix.lower() in (".jpeg", ".jpg") and not name.name.startswith(".")
    return name.stem if is_image else ""
