"""A classifier from labelled photos: what `fsl fit` does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from fsl_core.classifier.fit_features import Fit as Fit, fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.classifier.training_copies import find_training_copies
from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.quality import survey
from fsl_core.data.split import Split
from fsl_core.errors import UserError, counted
from fsl_core.evaluation.fold import Labelled
from fsl_core.model import photos as reading
from fsl_core.model.gallery import MAX_PHOTOS, Gallery
from fsl_core.model.photos import TO_LEARN, TO_VALIDATE, PathLike, Photos
from fsl_core.runtime import Device, isolated


@isolated()
def fit(
    photos: Photos,
    *,
    val: Photos | None = None,
    backbone: str | None = None,
    size: int | None = None,
    weights: PathLike | None = None,
    square: Literal["crop", "stretch", "pad"] | None = None,
    background: str | None = None,
    value_range: tuple[float, float] | None = None,
    gallery: int = MAX_PHOTOS,
    device: Device = "auto",
) -> Fit:
    """Choose and calibrate a method on held-out images and classes, then fit it on everything.

    Args:
        photos: A folder, an archive or a CSV file; a mapping of classes to images; a torch or
            Hugging Face data set; `(images, labels)`; or a mapping of splits to those last two.
        val: Photos to measure on. By default the validation split of `photos`, if it has one.
            Copies of training photos are left out.
        backbone: The name of a pretrained timm or Hugging Face model.
        size: The side of its input, in pixels.
        weights: Its checkpoint, in place of a download.
        square: How an oblong image is made square.
        background: The colour behind transparency, and in the padding.
        value_range: The values that are black and white, in images of over 8 bits.
        gallery: The most training photos whose features the model keeps.
        device: Where to work. Features are float32 on any, as in `predict`.

    Returns:
        The model, and the accuracy to expect of it.

    Example:
        >>> import numpy as np
        >>> random = np.random.default_rng(0)
        >>> def draw(colour):
        ...     return np.uint8(random.uniform(0.5, 1, (4, 16, 16, 3)) * colour)
        >>> photos = {"red": draw([255, 0, 0]), "green": draw([0, 255, 0])}
        >>> found = fit(photos, backbone="conv4", size=16)
        >>> found.model.classes, found.accuracy
        (('green', 'red'), 100.0)
    """
    parts = reading.read_photos(photos)
    train = reading.choose_split(parts, TO_LEARN)
    if (train.counts > 1).sum() < 2:
        raise UserError(
            f"{train.origin} needs two classes of at least 2 images, so that some can be held "
            "out. Add images or classes."
        )
    if gallery < 0:
        raise UserError(f"gallery is {gallery}, but it should be a number of photos, or 0.")
    splits = [train, *_read_validation(parts, val, train)]
    if value_range is None and (value_range := survey.value_range(train)):
        black, white = value_range
        note(f"the images have over 8 bits: {black:g} is taken as black, {white:g} as white")
    preprocess = {"square": square, "background": background, "value_range": value_range}
    setup = Setup.of(backbone, size, weights, device, **preprocess)
    (known, *others), copies = reading.embed_to_learn(splits, setup.encoder)
    data = Labelled(known.features, train.labels, copies.groups[: len(train)])
    held_out = _drop_copies(others[0], known, train.classes, splits[1].origin) if others else None
    return fit_features(setup, data, train.classes, held_out, replace(known, most=gallery))


def _drop_copies(val: Gallery, training: Gallery, classes: Sequence[str], origin: str) -> Labelled:
    """Take the validation photos of the training classes, less the copies of training photos."""
    places, is_copy = val.places(classes), find_training_copies(val, training)
    if not len(usable := np.flatnonzero((places >= 0) & ~is_copy)):
        raise UserError(
            f"every validation photo in {origin} is a copy of a training photo. Give other photos, "
            "or the training photos alone, which are then measured by cross-validation."
        )
    if count := int(is_copy[places >= 0].sum()):
        note(f"left out {counted(count, 'validation photo')} that the training photos have too")
    return Labelled(val.features, places).take(usable)


def _read_validation(parts: dict[str, Split], given: Photos | None, train: Split) -> list[Split]:
    """Read the validation photos, with the training classes' spellings, if any can be used."""
    if given is None and not len(parts.get("val", ())):
        return []
    val = reading.choose_split(parts if given is None else reading.read_photos(given), TO_VALIDATE)
    val = replace(val, classes=tuple(map(ClassNames(train.classes).spelling, val.classes)))
    if not (strangers := sorted(set(val.classes) - set(train.classes))):
        return [val]
    amount = counted(len(strangers), "class")
    lacks = f'{val.origin} has {amount} that training lacks, such as "{strangers[0]}"'
    if given is not None and len(strangers) == len(val.classes):
        raise UserError(f"{lacks}, and no other. Validation photos are of the training classes.")
    warn(f"{lacks}. Their photos aren't used.")
    return [val] if len(strangers) < len(val.classes) else []
