"""Answers for unlabelled images, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from fsl_core.data.io.pictures import Pictures, named_images
from fsl_core.errors import UserError
from fsl_core.features.encoder import Encoder
from fsl_core.features.photos import OnError as OnError, embed_images
from fsl_core.model.classifier import Classifier
from fsl_core.model.gallery import Gallery, Neighbour
from fsl_core.model.photos import warn_of_blanks

UNKNOWN = "unknown"
Rejection = Literal["unfamiliar", "doubtful"]
Batches = Iterator[tuple[list[str], Tensor]]
"""Images' names, and their features [B,...]."""


@dataclass(frozen=True)
class Guess:
    """A class, and its probability from 0 to 1."""

    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one image."""

    path: str
    """As it was given or, for an image in memory, its place, as in `image[3]`."""
    label: str
    """The likeliest class, or `unknown` if it is `rejected`."""
    probability: float
    """Of the likeliest class."""
    top: tuple[Guess, ...]
    """The likeliest classes, each with its `label` and `probability`, the best first."""
    familiarity: float | None = None
    """The share of new photos of the known classes that fit their best class less well."""
    rejected: Rejection | None = None
    """Why it is given no class: for its familiarity, or its probability."""
    nearest: tuple[Neighbour, ...] = ()
    """With `explain`, the nearest training photos: each one's `name`, `label` and `similarity`."""


def make_predictions(
    classifier: Classifier,
    gallery: Gallery | None,
    batches: Batches,
    top: int,
    threshold: float,
    reject: float,
    explain: int,
) -> Iterator[Prediction]:
    """Yield a prediction for each image of `batches`. `Model.predict` explains the options."""
    for names, features in batches:
        probabilities, familiarities = classifier.answers(features)
        # A stable sort gives a tie to the first class, as an exported model does.
        ranked = probabilities.sort(dim=1, descending=True, stable=True)
        values, places = ranked.values[:, :top].tolist(), ranked.indices[:, :top].tolist()
        familiar = [None] * len(names) if familiarities is None else familiarities.tolist()
        nearest = gallery.nearest(features, explain) if gallery and explain else [()] * len(names)
        for row, (name, familiarity) in enumerate(zip(names, familiar, strict=True)):
            guesses = tuple(map(Guess, (classifier.classes[c] for c in places[row]), values[row]))
            why: Rejection | None = "doubtful" if guesses[0].probability < threshold else None
            why = "unfamiliar" if familiarity is not None and familiarity < reject else why
            label = UNKNOWN if why else guesses[0].label
            yield Prediction(name, label, values[row][0], guesses, familiarity, why, nearest[row])


def embed_in_batches(
    pictures: Pictures, encoder: Encoder, on_error: OnError | None = None
) -> Batches:
    """Yield batches of names and features. Without `on_error`, unreadable images are raised last.

    A transductive method gets one batch, since a batch of files is often all of one class.
    """
    problems: list[UserError] = []
    batches = _embed_batches(pictures, encoder, on_error or problems.append)
    if not encoder.method.tags.transductive:
        yield from batches
    elif every := list(batches):
        names = [name for batch, _ in every for name in batch]
        yield names, torch.cat([features for _, features in every])
    if problems:
        raise UserError(*map(str, problems))


def _embed_batches(pictures: Pictures, encoder: Encoder, on_error: OnError) -> Batches:
    blanks: list[str] = []
    for batch in embed_images(named_images(pictures), encoder, on_error):
        blanks += [batch.names[row] for row in batch.blanks]
        yield batch.names, batch.features
    warn_of_blanks(blanks)
