"""Classes' names as rows of a gallery: each has a class's text features in place of a photo's."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl_core.console import warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.io.pictures import PathLike
from fsl_core.data.readable_names import make_readable, read_names_file
from fsl_core.errors import UserError
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.text_method import TextMethod
from fsl_core.model.gallery import Gallery, Kind, Role, hash_values

Names = PathLike | Mapping[str, str | None] | Iterable[str]
"""A text file with lines of `name` or `name: description`; names; or descriptions by name."""


def read_names(names: Names | None) -> dict[str, str]:
    """Return each class's description, which is "" if it has none."""
    if names is None:
        return {}
    if isinstance(names, str | os.PathLike):
        return read_names_file(Path(names))
    if not isinstance(names, Iterable):
        raise UserError(f"names is {names!r}. Give a file, a list, or descriptions by name.")
    pairs = names.items() if isinstance(names, Mapping) else ((name, "") for name in names)
    found, spellings = {}, ClassNames()
    for name, description in pairs:
        if not (isinstance(name, str) and name.strip() and isinstance(description or "", str)):
            raise UserError(f"names has {name!r}, but a name and its description must be text.")
        found[spellings.spelling(name)] = (description or "").strip()
    if not found:
        raise UserError("names is empty. Give some classes' names, or leave it out.")
    return found


def complete_names(
    method: Method, examples: Gallery, given: Mapping[str, str], role: Role = Role.SHOT
) -> Gallery:
    """Give each class in `role` a row for its name, if the method uses names.

    Args:
        method: What embeds the names. It is asked only for those that are new.
        examples: Photos, and the names so far.
        given: Classes that stay even with no photo, each with its description or "".
        role: That of the photos, and of the new rows.

    Returns:
        The photos, and then the names.
    """
    if not method.tags.uses_names:
        return examples
    photos, old = examples.photos, examples.name_rows
    had = dict(zip(old.labels, zip(old.kinds.tolist(), old.names, strict=True), strict=True))
    wanted = dict.fromkeys(photos.in_role(role).labels, (Kind.LABEL, ""))
    wanted |= {label: row for label, row in had.items() if row[0] == Kind.NAME}
    for label, description in given.items():
        wanted[label] = Kind.NAME, description or had.get(label, (0, ""))[1]
    kept = old.where([wanted.get(label) == had[label] for label in old.labels])
    if not (labels := tuple(label for label in wanted if wanted[label] != had.get(label))):
        return photos.joined(kept)
    kinds, descriptions = zip(*(wanted[label] for label in labels), strict=True)
    hashes = hash_values(f"name of {label}".encode(errors="replace") for label in labels)
    features = _encode(method, list(map(_put_in_words, labels, descriptions)))
    new = Gallery(features, labels, descriptions, hashes, kinds=torch.tensor(kinds))
    rows = kept.joined(new.with_role(role))
    _warn_of_twins(rows, labels)
    return photos.joined(rows)


def find_names(examples: Gallery, classes: Iterable[str], width: int) -> tuple[list[str], Tensor]:
    """Look up classes' readable names, and their text features [C,width]."""
    rows = examples.name_rows
    places = {label: row for row, label in enumerate(rows.labels)}
    if missing := [label for label in classes if label not in places]:
        raise UserError(f'the model is damaged: its gallery lacks the name of "{missing[0]}".')
    order = [places[label] for label in classes]
    names = [_put_in_words(rows.labels[row], rows.names[row]) for row in order]
    return names, rows.features[order].flatten(1)[:, :width]


def _put_in_words(label: str, description: str) -> str:
    return description or make_readable(label)


def _encode(method: Method, names: list[str]) -> Tensor:
    """Embed names, padded to the shape of the method's image features so that they share rows."""
    shape, text = method.measure_features(), torch.zeros(len(names), 0)
    if isinstance(method, TextMethod):
        text = method.encode_names(names)
    if (room := shape.numel() - text.shape[1]) < 0:
        raise UserError(f"{method.name}'s image features are too narrow to keep names beside them.")
    return F.pad(text, (0, room)).view(-1, *shape).to(method.backbone.blank_image().device)


def _warn_of_twins(rows: Gallery, new: tuple[str, ...]) -> None:
    by_text = defaultdict(list)
    for label, text in zip(rows.labels, rows.names, strict=True):
        by_text[_put_in_words(label, text).casefold()].append(label)
    for text, labels in by_text.items():
        if len(labels) > 1 and set(labels) & set(new):
            warn(
                f'"{labels[0]}" and "{labels[1]}" are both read as "{text}", so only photos can '
                "tell them apart. If they are one class, spell it one way."
            )
