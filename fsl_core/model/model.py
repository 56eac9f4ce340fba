"""A trained method with all that is needed to use it, and to give it more classes."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from fsl_core.components.registry import Registry
from fsl_core.console import warn
from fsl_core.data.io.pictures import Pictures
from fsl_core.errors import UserError, counted, suggest
from fsl_core.files import atomic, refuse_existing
from fsl_core.interfaces.text_method import TextMethod
from fsl_core.model.adapter import stores_adapter_alone
from fsl_core.model.calibration import NO_FAMILIARITY, Calibration
from fsl_core.model.changes import change_classes, check_reads_names
from fsl_core.model.classifier import Classifier
from fsl_core.model.gallery import NO_GALLERY, Gallery, Role
from fsl_core.model.intake import embed_examples, note_repeats, read_validation
from fsl_core.model.names import Names, read_names
from fsl_core.model.parts import Architecture as Architecture, ModelParts
from fsl_core.model.photos import TO_LEARN, PathLike, Photos, choose_split, read_photos
from fsl_core.model.predict import OnError, Prediction, embed_in_batches, make_predictions
from fsl_core.model.storage import read_model, write_model
from fsl_core.runtime import Device, Runtime, isolated

TEXT_SIDE = "text"
"""In a model's folder, for a backbone from a private folder. Only adding classes reads it."""


class Model(ModelParts):
    """An image classifier that can be given new classes from a few images each.

    `fit`, `build`, `Model.load` and a finished run each give one. A change of classes returns a
    new model, which shares this one's weights.
    """

    @cached_property
    def classifier(self) -> Classifier:
        """The module that turns the model's features into its probabilities."""
        return Classifier(self)

    def predict(
        self,
        paths: Pictures,
        *,
        top: int = 3,
        threshold: float = 0.0,
        reject: float = 0.0,
        explain: int = 0,
        on_error: OnError | None = None,
    ) -> Iterator[Prediction]:
        """Name the class of each image, a batch at a time.

        Args:
            paths: One image or many: files, bytes, PIL images, arrays or tensors. A folder stands
                for all the images in or below it.
            top: How many classes to give for an image.
            threshold: Answer `unknown` below this probability.
            reject: The share of known classes' photos to give up in order to turn strangers away.
            explain: How many nearest training photos to name.
            on_error: Is given the error of each unreadable image. Without it, they are raised as
                one `UserError` after the last answer.

        Returns:
            An iterator with a prediction for each readable image, in order.

        Example:
            >>> import numpy as np
            >>> random = np.random.default_rng(0)
            >>> def draw(colour):
            ...     return np.uint8(random.uniform(0.5, 1, (4, 16, 16, 3)) * colour)
            >>> photos = {"red": draw([255, 0, 0]), "green": draw([0, 255, 0])}
            >>> model = fit(photos, backbone="conv4", size=16).model
            >>> [each.label for each in model.predict(draw([0, 250, 0])[:2])]
            ['green', 'green']
        """
        if top < 1 or not 0 <= threshold <= 1:
            raise UserError("top must be at least 1, and threshold between 0 and 1.")
        if explain < 0 or not 0 <= reject < 1:
            raise UserError("explain can't be negative, and reject is a share, such as 0.05.")
        if reject and not self.calibration.known:
            raise UserError(NO_FAMILIARITY)
        if explain and not self.gallery:
            raise UserError(NO_GALLERY)
        classifier, batches = self.classifier, embed_in_batches(paths, self.encoder, on_error)
        return make_predictions(classifier, self.gallery, batches, top, threshold, reject, explain)

    def embed(self, images: Pictures) -> np.ndarray:
        """Compute the features that the model's classifier is given.

        Args:
            images: One image or many, in any form that `predict` takes.

        Returns:
            The features [M,...], in the images' order.
        """
        batches = [each.cpu().numpy() for _, each in embed_in_batches(images, self.encoder)]
        if not batches:
            raise UserError("there are no images to embed.")
        return np.concatenate(batches)

    def add_classes(
        self,
        photos: Photos | None = None,
        *,
        names: Names | None = None,
        replace: bool = False,
        favour: float | None = None,
    ) -> Self:
        """Add classes from a few images each, or by name. Images of a known class join it.

        A model from `fit` becomes the one that `fit` would make of all its photos. A run's keeps
        its weights, and its method adds the classes.

        Args:
            photos: Labelled images, in any form that `fit` takes.
            names: Classes by name, as `fit` takes them. The backbone must have a text side.
            replace: Keep only these classes.
            favour: How many times as common as an old class an added one is taken to be. By
                default what the model was last given, or else 1.

        Returns:
            A new model. This one stays as it was.

        Example:
            >>> import numpy as np
            >>> random = np.random.default_rng(0)
            >>> def draw(colour):
            ...     return np.uint8(random.uniform(0.5, 1, (4, 16, 16, 3)) * colour)
            >>> photos = {"red": draw([255, 0, 0]), "green": draw([0, 255, 0])}
            >>> model = fit(photos, backbone="conv4", size=16).model
            >>> model.add_classes({"blue": draw([0, 0, 255])}).classes
            ('blue', 'green', 'red')
        """
        if not (replace or self.method.tags.generalized or self.shots):
            raise UserError(
                f"{self.method.name} has no classifier for its seen classes, so new ones can't "
                "join them. Use --replace for a model of the new classes alone."
            )
        model, given, new = self._with_favour(favour), read_names(names), Gallery()
        if given:
            check_reads_names(self)
        elif photos is None:
            raise UserError("there is nothing to add. Give photos, names or both.")
        if photos is not None:
            train = choose_split(parts := read_photos(photos), TO_LEARN, given)
            classes = train.classes if replace else (*train.classes, *self.classes)
            val = read_validation(parts, None, (*classes, *given)) if self.is_refitted else None
            new = embed_examples(train, val, self.encoder)
        if replace:
            return change_classes(model, new, self.classes, given)
        note_repeats(self.examples, new)
        return model._change(new, names=given)

    def add_features(
        self,
        features: Mapping[str, Tensor],
        favour: float | None = None,
        *,
        names: Names | None = None,
    ) -> Self:
        """Add classes as `add_classes` does, from images that are already embedded.

        Args:
            features: Each class's features [k,...], on the model's device. It may be empty.
            favour: How many times as common as an old class an added one is taken to be.
            names: Classes by name, as `fit` takes them.

        Returns:
            A new model. This one stays as it was.
        """
        model, given = self._with_favour(favour), read_names(names)
        if not (features or favour or given):
            return model
        return model._change(Gallery.of(features), names=given)

    def remove_classes(self, names: str | Iterable[str]) -> Self:
        """Take classes out of the model.

        Args:
            names: One class or several, but not all.

        Returns:
            A new model. This one stays as it was.
        """
        names, known = [names] if isinstance(names, str) else list(names), self.classes
        missing = sorted(set(names) - set(known))
        if problems := [f'the model has no class "{n}". {suggest(n, known)}' for n in missing]:
            raise UserError(*problems)
        if set(names) == set(known):
            raise UserError("that would remove every class. To start afresh, use --replace.")
        return self._change(Gallery(), names)

    def uncalibrated(self) -> Self:
        """Take the calibration out of the model.

        Returns:
            A new model, which compares its method's scores as they come.
        """
        return dataclasses.replace(self, calibration=Calibration())

    def without_gallery(self) -> Self:
        """Take the training photos' features and names out of the model, for shipping.

        Returns:
            A new model, which predicts the same, but can't refit or name its training photos.
        """
        return (
            dataclasses.replace(self, examples=self.examples.in_role(Role.SHOT))
            if self.gallery
            else self
        )

    def save(self, folder: PathLike) -> None:
        """Write the model to a folder that names no other file, so it can be moved.

        Args:
            folder: A new or empty folder.
        """
        refuse_existing(Path(folder))
        with atomic(Path(folder).resolve()) as partial:
            write_model(self, partial)
            has_base = not stores_adapter_alone(self.architecture.backbone)
            if has_base and isinstance(self.method, TextMethod):
                self.method.backbone.save_text(partial / TEXT_SIDE)

    @classmethod
    @isolated()
    def load(
        cls,
        folder: PathLike,
        runtime: Runtime | None = None,
        registry: Registry | None = None,
        *,
        device: Device = "auto",
        trust_code: bool = False,
    ) -> Self:
        """Open a saved model.

        Args:
            folder: A model's folder, or a run's.
            runtime: Where it computes, in place of `device`.
            registry: Components to build it from, in place of its own plugin files.
            device: `auto` is a CUDA GPU if one works.
            trust_code: Run its plugin files, though this user has never run them.

        Returns:
            The model, ready to predict.
        """
        runtime = runtime or Runtime.choose(device, alone=True)
        model = read_model(cls, path := Path(folder), runtime, registry, trust_code)
        home = path if (path / "model.json").is_file() else path / "model"
        model.method.backbone.open_text(home.resolve() / TEXT_SIDE)
        return model

    def _change(
        self, new: Gallery, removed: Collection[str] = (), names: Mapping[str, str] = {}
    ) -> Self:
        if self.gallery and self.gallery.left_out:
            warn(
                f"fitting again without {counted(self.gallery.left_out, 'photo')} that the gallery "
                "lacks. `fsl fit` on all the photos makes a model that keeps them."
            )
        return change_classes(self, new, removed, names)

    def _with_favour(self, favour: float | None) -> Self:
        if favour is not None and not 0 < favour < math.inf:
            raise UserError(f"favour is {favour}, but it must be a number above 0.")
        return dataclasses.replace(self, favour=favour or self.favour)
