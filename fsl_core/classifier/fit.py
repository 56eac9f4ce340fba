"""A classifier from labelled photos: what `fsl fit` does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fsl_core.classifier.additions import Addition, forecast_additions
from fsl_core.classifier.backbone_choice import TOO_FEW, compare_backbones
from fsl_core.classifier.fit_features import make_model
from fsl_core.classifier.setup import Setup, list_backbones, require_text
from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.quality import survey
from fsl_core.data.split import Split
from fsl_core.errors import UserError
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.folds import sample_rows
from fsl_core.model.forecast import Forecast
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.intake import embed_examples, read_validation
from fsl_core.model.model import Model
from fsl_core.model.names import Names, read_names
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
    backbones: dict[str, float] = field(default_factory=dict)
    """If there were several to choose from, each one's mean recall on the same folds."""

    @property
    def accuracy(self) -> float | None:
        """The mean recall over classes to expect, in percent. None if no photo can be held out."""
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
    photos: Photos | None = None,
    *,
    names: Names | Literal[False] | None = None,
    val: Photos | None = None,
    backbone: str | Sequence[str] | None = None,
    size: int | None = None,
    weights: PathLike | None = None,
    square: Literal["crop", "stretch", "pad"] | None = None,
    background: str | None = None,
    value_range: tuple[float, float] | None = None,
    gallery: int | None = None,
    device: Device = "auto",
) -> Fit:
    """Fit a classifier on a pretrained backbone's features of photos, of names, or of both.

    Args:
        photos: A folder, an archive or a CSV file; a mapping of classes to images; a torch or
            Hugging Face data set; `(images, labels)`; or a mapping of splits to those last two.
        names: Classes by name, with or without photos: a list, descriptions by name, or a text
            file with lines of `name` or `name: description`. A backbone with a text side also
            reads the photos' labels as names, unless this is False.
        val: Photos to measure on. By default the validation split of `photos`, if it has one.
            Copies of training photos, and photos of their groups, are left out.
        backbone: The name of a pretrained timm or Hugging Face model: by default DINOv2-small,
            or with `names` SigLIP. Of a list, the best by folds is taken. `auto` lists those two.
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
    if gallery is not None and gallery < 0:
        raise UserError(f"gallery is {gallery}, but it should be a number of photos, or 0.")
    given = {} if names is False else read_names(names)
    train, validation, given = _read_data(photos, val, given)
    candidates = list_backbones(backbone, bool(given))
    can_hold_out = train is not None and (train.counts > 1).sum() > 1
    if len(candidates) > 1 and (weights or not can_hold_out):
        raise UserError("weights are of one backbone. Name that alone." if weights else TOO_FEW)
    if train and value_range is None and (value_range := survey.value_range(train)):
        black, white = value_range
        note(f"the images have over 8 bits: {black:g} is taken as black, {white:g} as white")
    preprocess = {"square": square, "background": background, "value_range": value_range}
    setups = [Setup.of(name, size, weights, device, **preprocess) for name in candidates]
    classes = set(train.classes if train else ())
    if given:
        require_text([each.backbone for each in setups])
    if given.keys() - classes:
        setups = _keep_readers(setups)
    if names is False or not setups[0].backbone.has_text:
        if train and not can_hold_out:
            raise UserError(
                f"{train.origin} needs two classes of at least 2 images, so that some can be held "
                "out. Add images or classes."
            )
    elif len(every := classes | given.keys()) < 2:
        raise UserError(f'"{min(every)}" is the only class, and a classifier needs two. Add one.')

    def embed(setup: Setup) -> Model:
        examples = embed_examples(train, validation, setup.encoder) if train else Gallery()
        named = None if names is False else given
        return make_model(setup.backbone, setup.runtime, examples, named)

    models = list(map(embed, setups))
    recalls = compare_backbones(models) if len(models) > 1 else []
    model = fit_gallery(models[recalls.index(max(recalls)) if recalls else 0])
    assert model.forecast
    if model.forecast.caveat:
        warn(model.forecast.caveat)
    compared = {each.backbone.name: recall for each, recall in zip(setups, recalls, strict=False)}
    return Fit(_cap_gallery(model, gallery), model.forecast, forecast_additions(model), compared)


def _read_data(
    photos: Photos | None, val: Photos | None, names: dict[str, str]
) -> tuple[Split | None, Split | None, dict[str, str]]:
    """Return the training and validation photos, and the names as the photos' labels spell them."""
    if photos is None:
        if not names:
            raise UserError("there is nothing to fit. Give photos, --names or both.")
        if val is not None:
            raise UserError(
                "names alone get no forecast, so validation photos aren't used. Measure the model "
                "on them with `fsl test`."
            )
        return None, None, names
    train = choose_split(parts := read_photos(photos), TO_LEARN, names)
    spell = ClassNames(train.classes).spelling
    names = {spell(name): description for name, description in names.items()}
    return train, read_validation(parts, val, (*train.classes, *names)), names


def _keep_readers(setups: list[Setup]) -> list[Setup]:
    for each in (each.backbone for each in setups if not each.backbone.has_text):
        note(f"left out {each.name}, which has no text side for the classes without photos")
    return [each for each in setups if each.backbone.has_text]


def _cap_gallery(model: Model, most: int | None) -> Model:
    """Keep at most so many training photos, or one of each class. With 0, keep none."""
    if not most or not (photos := model.gallery):
        return model.without_gallery() if most == 0 else model
    kept = photos.take(sample_rows(photos.places(model.classes), most, most))
    kept = replace(kept, left_out=len(photos) - len(kept))
    others = model.examples.name_rows.joined(model.examples.in_role(Role.HELD_OUT))
    return replace(model, examples=kept.joined(others))
