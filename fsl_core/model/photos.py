"""A user's labelled images, and their features."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsl_core.components.registry import installed
from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.io.examples import group_by_class, is_labelled
from fsl_core.data.io.hub_rows import WHOLE as WHOLE, keep_usable_splits
from fsl_core.data.io.pictures import PathLike as PathLike, Pictures, named_images
from fsl_core.data.io.sources import ImageList
from fsl_core.data.quality.copies import Copies
from fsl_core.data.quality.survey import blank_warnings, crop_warnings
from fsl_core.data.split import Split, small_classes
from fsl_core.errors import UserError, counted
from fsl_core.features.encoder import Encoder
from fsl_core.features.photos import embed_all
from fsl_core.model.gallery import Gallery

TO_LEARN, TO_VALIDATE = ("train", WHOLE), ("val", WHOLE, "test", "train")
TO_TEST = ("test", WHOLE, "val", "train")


@dataclass(frozen=True)
class Manifest:
    """A CSV file of labelled photos whose columns or images need pointing out, for `fit`.

    Args:
        root: The CSV file, or a folder that has one.
        path_column: Its column of files or ids.
        label_column: Its column of labels.
        images: The folder that its paths start from.
    """

    root: Path
    path_column: str | None = None
    label_column: str | None = None
    images: Path | None = None


Photos = PathLike | Manifest | Mapping[str, Any] | torch.utils.data.Dataset[Any] | Iterable[Any]
"""What `dataset.root` takes (class or split folders, an archive, a CSV, Parquet files); a name on
the Hub; images by class; a data set or `(images, labels)`; or a mapping of splits to those two."""


def read_photos(photos: Photos) -> dict[str, Split]:
    """Read labelled photos, by split. A path goes to the reader that `fsl run` uses."""
    if isinstance(photos := keep_usable_splits(photos), Mapping):
        if photos and all(map(is_labelled, photos.values())):
            return {
                "val" if name in ("validation", "valid") else name: _given(group_by_class(data))
                for name, data in photos.items()
            }
        return {WHOLE: _given(photos)}
    if not isinstance(photos, str | os.PathLike | Manifest):
        return {WHOLE: _given(group_by_class(photos))}
    options = vars(photos if isinstance(photos, Manifest) else Manifest(Path(photos)))
    paths = {name: Path(options[name]) for name in ("root", "images") if options[name]}
    readers = installed().components("dataset")
    if os.path.exists(root := paths["root"]):  # noqa: PTH110, as it never raises
        reader = next(each for each in readers if each.reads_any_path)
    elif named := next(filter(None, (each.variant(root.as_posix()) for each in readers)), None):
        reader, options = named, options | {"root": None}
        del paths["root"]
    else:
        raise UserError(f"can't read the folder {root}: there is no such folder or file.")
    return dict(reader(reader.Options.model_construct(**options | paths)).unchecked())


def choose_split(
    parts: Mapping[str, Split], wanted: Sequence[str], named: Collection[str] = ()
) -> Split:
    """Take the first of the `wanted` parts that there is. Every class has at least one image.

    A class that has none is refused, unless it is `named`.
    """
    if not (name := next((name for name in wanted if name in parts), None)):
        raise UserError(
            f"the data has no {wanted[0]} split, but only {', '.join(parts) or 'unlabelled ones'}. "
            "Give the folder of the one that you mean."
        )
    if not (split := parts[name]).classes:
        raise UserError(
            f"there are no classes in {split.origin}. "
            "Put each class's images in a folder of its name."
        )
    if name != WHOLE:
        amounts = f"{counted(len(split), 'image')} of {counted(len(split.classes), 'class')}"
        note(f"taking the {name} split, {split.origin}: {amounts}")
    if wanted is not TO_LEARN and len(split):
        return split.without_empty_classes()
    if named and len(split):
        counts = dict(zip(split.classes, split.counts, strict=True))
        split = split.with_classes([name for name in counts if counts[name] or name not in named])
    if problems := small_classes(split, 1, "add some, or remove the class."):
        raise UserError(*problems)
    return split


def list_photos(photos: Photos, wanted: Sequence[str] = TO_LEARN) -> Split:
    """Read labelled photos, and take the first of the `wanted` splits that they have."""
    return choose_split(read_photos(photos), wanted)


def embed_to_learn(splits: list[Split], encoder: Encoder) -> list[Gallery]:
    """Embed training photos and any others, and warn of cropped subjects and of copies."""
    preprocess = encoder.method.backbone.preprocess
    for text in crop_warnings(splits[0], preprocess, "`fsl fit` with --square "):
        warn(text)
    galleries = [embed_photos(split, encoder) for split in splits]
    hashes = torch.cat([each.hashes for each in galleries]).numpy().view(np.uint64)
    copies = Copies.among(hashes, torch.cat([each.signatures for each in galleries]))
    for text in copies.warnings(splits):
        warn(text)
    return galleries


def embed_photos(photos: Split, encoder: Encoder) -> Gallery:
    """Compute the photos' features, hashes and signatures. Unreadable ones are refused together."""
    names = [photos.source.name(row) for row in range(len(photos))]

    def refuse(error: UserError) -> None:
        for _ in photos.source.decoded(encoder.method.backbone.preprocess):
            pass  # decoding alone finds the other unreadable ones far sooner
        raise error

    found = embed_all(zip(names, photos.source.raw(), strict=False), len(photos), encoder, refuse)
    labels = tuple(photos.classes[label] for label in photos.labels.tolist())
    blanks = [(int(found.hashes[row]), labels[row], names[row]) for row in found.blanks]
    _refuse_lost_content(blanks, len(photos))
    warn_of_blanks([names[row] for row in found.blanks])
    relative = tuple(_relative(name, photos.origin) for name in names)
    return Gallery(found.features, labels, relative, found.hashes, found.signatures)


def _refuse_lost_content(blanks: list[tuple[int, str, str]], total: int) -> None:
    """Stop if most photos decode to a blank that another class has too.

    `blanks` has each blank photo's hash, label and name. Plain colours that differ are no loss.
    """
    classes = Counter(pixels for pixels, _ in {each[:2] for each in blanks})
    lost = [name for pixels, _, name in blanks if classes[pixels] > 1]
    if 2 * len(lost) > total:
        raise UserError(
            f"{len(lost)} of the {total} images, such as {lost[0]}, decode to the same blank "
            "picture in several classes. If they have more than 8 bits a value, set `fsl fit "
            "--value-range`. If they are transparent, set `fsl fit --background`."
        )


def warn_of_blanks(names: list[str]) -> None:
    for text in blank_warnings(names, "`fsl fit --background`", "`fsl fit --value-range`"):
        warn(text)


def _given(photos: Mapping[str, Pictures]) -> Split:
    names, spellings = {}, ClassNames()  # type: ignore[var-annotated]
    for name, pictures in photos.items():
        images = sorted(named_images(pictures, str(name)), key=_path_order)
        names.setdefault(spellings.spelling(str(name)), []).extend(images)
    classes = tuple(sorted(names))
    every = [image for name in classes for image in names[name]]
    if problems := [str(raw) for _, raw in every if isinstance(raw, UserError)]:
        raise UserError(*problems)
    labels = np.repeat(np.arange(len(classes)), [len(names[name]) for name in classes])
    source = ImageList([raw for _, raw in every], [name for name, _ in every])
    return Split(source, np.arange(len(every)), labels, classes, "the given classes")


def _path_order(image: tuple[str, object]) -> str:
    return image[0] if isinstance(image[1], Path) else ""


def _relative(name: str, origin: str) -> str:
    """A model names no path outside its data's folder."""
    path, home = (Path(os.path.abspath(each)) for each in (name, origin))  # noqa: PTH100, for `..`
    home = home.parent if home.suffix and not path.is_relative_to(home) else home
    inside = path.relative_to(home) if path.is_relative_to(home) else Path(*Path(name).parts[-2:])
    return inside.as_posix()
