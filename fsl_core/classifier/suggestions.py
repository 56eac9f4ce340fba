"""Which photos to label next: what `fsl suggest` does."""

from dataclasses import dataclass
from typing import Literal

from fsl_core.classifier.selection import Reason, select_photos
from fsl_core.classifier.unlabelled import Unlabelled
from fsl_core.data.io.pictures import PathLike, Pictures, named_images
from fsl_core.errors import UserError
from fsl_core.model.model import Model
from fsl_core.model.names import Names
from fsl_core.runtime import Device, isolated


@dataclass(frozen=True)
class Suggestion:
    """A photo that is worth labelling."""

    path: str
    """As it was given or, for an image in memory, its place, as in `image[3]`."""
    reason: Reason
    """It is `typical` of many photos, `doubtful` between classes, or `unfamiliar`."""
    guess: str | None = None
    """The model's likeliest class, if there is a model."""
    probability: float | None = None
    """Of that class."""


@isolated()
def suggest(
    photos: Pictures,
    model: Model | None = None,
    *,
    names: Names | None = None,
    count: int = 20,
    backbone: str | None = None,
    size: int | None = None,
    weights: PathLike | None = None,
    square: Literal["crop", "stretch", "pad"] | None = None,
    background: str | None = None,
    value_range: tuple[float, float] | None = None,
    device: Device = "auto",
) -> list[Suggestion]:
    """Choose the photos whose labels would help a classifier most.

    Until a model has photos, they are spread over all the photos. Then those that it is least sure
    of take turns with those unlike any that it knows, and its own training photos are left out.

    Args:
        photos: Unlabelled images, in any form that `Model.predict` takes. Unreadable files are
            left out, with a warning.
        model: The classifier so far. It brings its own backbone, preprocessing and device.
        names: Classes by name, as `fit` takes them, which give each photo a guess from the start.
        count: The most photos to choose.
        backbone: As for `fit`: the name of a pretrained timm or Hugging Face model.
        size: The side of its input, in pixels.
        weights: Its checkpoint, in place of a download.
        square: How an oblong image is made square.
        background: The colour behind transparency, and in the padding.
        value_range: The values that are black and white, in images of over 8 bits.
        device: Where to work.

    Returns:
        The suggestions, the most useful first.

    Example:
        >>> import numpy as np
        >>> random = np.random.default_rng(0)
        >>> def draw(colour):
        ...     return np.uint8(random.uniform(0.5, 1, (4, 16, 16, 3)) * colour)
        >>> photos = np.concatenate([draw([255, 0, 0]), draw([0, 255, 0])])
        >>> found = suggest(photos, count=2, backbone="conv4", size=16)
        >>> sorted("red" if each.path < "image[4]" else "green" for each in found)
        ['green', 'red']
    """
    if count < 1:
        raise UserError(f"count is {count}, but it must be at least 1.")
    pixels = {"square": square, "background": background, "value_range": value_range}
    options = {"backbone": backbone, "size": size, "weights": weights, **pixels}
    images = list(dict(named_images(photos)).items())
    return suggest_among(Unlabelled.of(images, model, device, names, **options), count)


def suggest_among(unlabelled: Unlabelled, count: int) -> list[Suggestion]:
    """Do `suggest`'s work on photos that are already embedded."""
    if not len(rows := unlabelled.list_new()):
        return []
    features, model = unlabelled.photos.features[rows], unlabelled.model
    probabilities = model.classifier.probabilities(features) if model else None
    suggestions = []
    doubts = probabilities if unlabelled.knows_photos else None
    for place, reason in select_photos(features, unlabelled.find_known(), doubts, count):
        guess, probability = None, None
        if model and probabilities is not None:
            best = int(probabilities[place].argmax())
            guess, probability = model.classes[best], float(probabilities[place, best])
        path = unlabelled.photos.names[rows[place]]
        suggestions.append(Suggestion(path, reason, guess, probability))
    return suggestions
