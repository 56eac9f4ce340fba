"""A classifier from labelled photos: what `fsl fit` does."""

from dataclasses import dataclass, replace
from typing import Literal

from fsl_core.classifier.additions import Addition, forecast_additions
from fsl_core.classifier.fit_features import make_model
from fsl_core.classifier.setup import Setup
from fsl_core.console import note, warn
from fsl_core.data.quality import survey
from fsl_core.errors import UserError
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.folds import sample_rows
from fsl_core.model.forecast import Forecast
from fsl_core.model.gallery import Role
from fsl_core.model.intake import embed_examples, read_validation
from fsl_core.model.model import Model
from fsl_core.model.photos import TO_LEARN, PathLike, Photos, choose_split, read_photos
from fsl_core.runtime import Device, isolated


@dataclass(frozen=True)
class Fit:
    """A model that was fitted to photos, and how well it is expected to do."""

    model: Model
    """The classifier, fitted on all the training photos."""
    forecast: Forecast
    """Its own forecast, which has each class's `recall` under `classes`."""
    forecasts: tuple[Addition, ...]
    """What adding classes of 1, 3 and 5 images would do, as far as the classes have so many."""

    @property
    def accuracy(self) -> float | None:
        """The mean recall over classes to expect, in percent. None if each class is one picture."""
        return self.forecast.mean_recall

    @property
    def accuracy_range(self) -> tuple[float, float]:
        """The lowest and the highest mean recall to expect."""
        return self.forecast.range

    @property
    def basis(self) -> str:
        """What `accuracy` was measured on."""
        return self.forecast.basis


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
    gallery: int | None = None,
    device: Device = "auto",
) -> Fit:
    """Fit a classifier on a pretrained backbone's features of photos, and forecast its recall.

    Args:
        photos: A folder, an archive or a CSV file; a mapping of classes to images; a torch or
            Hugging Face data set; `(images, labels)`; or a mapping of splits to those last two.
        val: Photos to measure on. By default the validation split of `photos`, if it has one.
            Copies of training photos, and photos of their groups, are left out.
        backbone: The name of a pretrained timm or Hugging Face model.
        size: The side of its input, in pixels.
        weights: Its checkpoint, in place of a download.
        square: How an oblong image is made square.
        background: The colour behind transparency, and in the padding.
        value_range: The values that are black and white, in images of over 8 bits.
        gallery: The most training photos whose features the model keeps. By default, all.
        device: Where to work. Features are float32 on any, as in `predict`.

    Returns:
        The model, and the mean recall to expect of it.

    Example:
        >>> import numpy as np
        >>> random = np.random.default_rng(0)
        >>> def draw(colour):
        ...     return np.uint8(random.uniform(0.5, 1, (4, 16, 16, 3)) * colour)
        >>> photos = {"red": draw([255, 0, 0]), "green": draw([0, 255, 0])}
        >>> found = fit(photos, backbone="conv4", size=16)
        >>> found.model.classes, found.accuracy > 95
        (('green', 'red'), True)
    """
    parts = read_photos(photos)
    train = choose_split(parts, TO_LEARN)
    if (train.counts > 1).sum() < 2:
        raise UserError(
            f"{train.origin} needs two classes of at least 2 images, so that some can be held "
            "out. Add images or classes."
        )
    if gallery is not None and gallery < 0:
        raise UserError(f"gallery is {gallery}, but it should be a number of photos, or 0.")
    validation = read_validation(parts, val, train.classes)
    if value_range is None and (value_range := survey.value_range(train)):
        black, white = value_range
        note(f"the images have over 8 bits: {black:g} is taken as black, {white:g} as white")
    preprocess = {"square": square, "background": background, "value_range": value_range}
    setup = Setup.of(backbone, size, weights, device, **preprocess)
    examples = embed_examples(train, validation, setup.encoder)
    model = fit_gallery(make_model(setup.backbone, setup.runtime, examples))
    assert model.forecast
    if model.forecast.caveat:
        warn(model.forecast.caveat)
    return Fit(_cap_gallery(model, gallery), model.forecast, forecast_additions(model))


def _cap_gallery(model: Model, most: int | None) -> Model:
    """Keep at most so many training photos, or one of each class. With 0, keep none."""
    if not most or not (photos := model.gallery):
        return model if most is None else model.without_gallery()
    kept = photos.take(sample_rows(photos.places(model.classes), most, most))
    kept = replace(kept, left_out=len(photos) - len(kept))
    return replace(model, examples=kept.joined(model.examples.in_role(Role.HELD_OUT)))
