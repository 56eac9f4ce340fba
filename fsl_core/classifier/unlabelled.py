"""Photos that have no labels yet, embedded by a model or by the backbone that `fit` would use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.classifier.fit_features import make_model
from fsl_core.classifier.setup import Setup, list_backbones, require_text
from fsl_core.console import warn
from fsl_core.data.io.pictures import Named
from fsl_core.data.io.sources import ImageList
from fsl_core.data.quality import survey
from fsl_core.data.split import Indices, Split
from fsl_core.errors import UserError, counted
from fsl_core.features.encoder import Encoder
from fsl_core.features.photos import Embedded, embed_all
from fsl_core.model.changes import change_classes
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.model import Model
from fsl_core.model.names import Names, read_names
from fsl_core.model.photos import warn_of_blanks
from fsl_core.runtime import Device

STAND_IN_SHARE = 0.25
"""Of the photos: those that a model knows best stand in for its gallery, if it has none."""


@dataclass(frozen=True)
class Unlabelled:
    """Embedded photos, and the model that they are to improve, if there is one."""

    photos: Embedded
    encoder: Encoder
    model: Model | None = None

    @classmethod
    def of(
        cls,
        images: Sequence[Named],
        model: Model | None,
        device: Device,
        names: Names | None = None,
        **options: Any,
    ) -> Self:
        """Embed images, without the unreadable ones. `options` are `fit`'s, for its backbone.

        Any `names` are added to the model, or make one.
        """
        if problems := [str(raw) for _, raw in images if isinstance(raw, UserError)]:
            raise UserError(*problems)
        if not images:
            raise UserError("there are no photos to choose from.")
        if model and (given := [name for name, value in options.items() if value is not None]):
            raise UserError(
                f"a model has its own backbone and preprocessing, so it takes no "
                f"--{given[0].replace('_', '-')}. Leave that out, or the model."
            )
        named = read_names(names)
        if model:
            encoder, model = model.encoder, model.add_classes(names=named) if named else model
        else:
            encoder = (setup := _load_backbone(images, device, bool(named), **options)).encoder
            if named:
                model = fit_gallery(make_model(setup.backbone, setup.runtime, Gallery(), named))
        errors: list[UserError] = []
        photos = embed_all(images, len(images), encoder, errors.append)
        if not photos.names:
            raise UserError(*map(str, errors))
        if errors:
            warn(f"left out {counted(len(errors), 'unreadable file')}. The first: {errors[0]}")
        warn_of_blanks([photos.names[row] for row in photos.blanks])
        return cls(photos, encoder, model)

    @property
    def knows_photos(self) -> bool:
        """Whether there is a model, and it wasn't made of names alone."""
        return bool(self.model and (self.model.gallery or not self.model.is_refitted))

    def list_new(self) -> Indices:
        """List the photos that the model didn't learn from, shuffled by their content alone."""
        order = self.photos.hashes.argsort(stable=True).numpy()
        had = self.model.examples if self.model else Gallery()
        return order[~np.isin(self.photos.hashes[order], had.hashes[had.roles != Role.HELD_OUT])]

    def find_known(self) -> Tensor:
        """Return features [K,...] of the kinds of photo that the model knows, if there is one."""
        features = self.photos.features
        if not (self.model and self.knows_photos):
            return features[:0]
        if self.model.gallery:
            return self.model.gallery.features.to(features.device)
        probabilities, familiarity = self.model.classifier.answers(features)
        sureness = probabilities.amax(1) * (1 if familiarity is None else familiarity)
        return features[torch.topk(sureness, int(STAND_IN_SHARE * len(features))).indices]

    def learn(self, labels: Mapping[int, str], groups: Iterable[str]) -> Model:
        """Make the model that `fit` or `add` would, if photos had these labels, by their rows."""
        photos, rows = self.photos, torch.tensor(list(labels))
        names = tuple(photos.names[row] for row in labels)
        columns = photos.features[rows], tuple(labels.values()), names, photos.hashes[rows]
        gallery = Gallery(*columns, photos.signatures[rows]).with_groups(groups)
        if self.model:
            return change_classes(self.model, gallery)
        backbone, runtime = self.encoder.method.backbone, self.encoder.runtime
        return fit_gallery(make_model(backbone, runtime, gallery, names={}))


def _load_backbone(
    images: Sequence[Named],
    device: Device,
    needs_text: bool,
    backbone: str | None = None,
    **options: Any,
) -> Setup:
    name, *others = list_backbones(backbone, needs_text)
    if others:
        raise UserError("choosing among backbones needs labels, so only `fsl fit` can. Name one.")
    if options.get("value_range") is None:
        source = ImageList([raw for _, raw in images if not isinstance(raw, UserError)])
        options["value_range"] = survey.value_range(Split.of(source, [""] * len(source), ""))
    setup = Setup.of(name, device=device, **options)
    if needs_text:
        require_text([setup.backbone])
    return setup
