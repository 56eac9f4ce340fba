"""Answers for unlabelled images, a batch at a time."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fsl_core.data.decode import Pixels, decode
from fsl_core.data.folders import image_files
from fsl_core.data.parallel import parallel_map, worker_count
from fsl_core.errors import UserError
from fsl_core.model.classifier import Classifier
from fsl_core.model.encoder import Encoder
from fsl_core.model.photos import PathLike

UNKNOWN = "unknown"
OnError = Callable[[UserError], object]


@dataclass(frozen=True)
class Guess:
    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str
    """The likeliest class, or `unknown` if its probability is below the threshold."""
    probability: float
    """Of the likeliest class."""
    top: tuple[Guess, ...]


def predict(
    classifier: Classifier,
    encoder: Encoder,
    paths: Iterable[PathLike],
    top: int,
    threshold: float,
    on_error: OnError | None,
) -> Iterator[Prediction]:
    """Without `on_error`, what couldn't be read is raised once all else has been answered."""
    problems: list[UserError] = []
    for names, pixels in _batches(paths, encoder, on_error or problems.append):
        probabilities = classifier.probabilities(encoder.encode(encoder.runtime.tensor(pixels)))
        # A stable sort gives a tie to the first class, as an exported model does.
        ranked = probabilities.sort(dim=1, descending=True, stable=True)
        values, labels = ranked.values[:, :top].tolist(), ranked.indices[:, :top].tolist()
        for name, row, places in zip(names, values, labels, strict=True):
            guesses = tuple(map(Guess, (classifier.classes[place] for place in places), row))
            label = guesses[0].label if row[0] >= threshold else UNKNOWN
            yield Prediction(name, label, row[0], guesses)
    if problems:
        raise UserError(*map(str, problems))


def _batches(
    paths: Iterable[PathLike], encoder: Encoder, report: OnError
) -> Iterator[tuple[list[str], Pixels]]:
    """The readable images' names, and their pixels [B,side,side,C]."""

    def read(name: str) -> tuple[str, Pixels | UserError]:
        try:
            return name, decode(Path(name), encoder.method.backbone.preprocess, name)
        except UserError as error:
            return name, error

    decoded = parallel_map(read, _files(paths, report), worker_count(), processes=False)
    while batch := list(itertools.islice(decoded, encoder.batch_size)):
        names, images = [], []
        for name, image in batch:
            if isinstance(image, UserError):
                report(image)
            else:
                names.append(name)
                images.append(image)
        if names:
            yield names, np.stack(images)


def _files(paths: Iterable[PathLike], report: OnError) -> Iterator[str]:
    """Each name begins with its path as given, which `Path` alone would tidy."""
    for given in (os.fspath(path) for path in paths):
        if not Path(given).is_dir():
            yield given
            continue
        try:
            found = image_files(Path(given))
        except UserError as error:
            report(error)
            continue
        if not found:
            report(UserError(f"there are no images in {given}."))
        for file in found:
            yield os.path.join(given, file.relative_to(given))  # noqa: PTH118
