"""A trained method with all that is needed to use it, and to give it more classes."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.components.registry import Registry
from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.io.pictures import Pictures
from fsl_core.data.quality.copies import Copies
from fsl_core.data.quality.survey import crop_warnings
from fsl_core.errors import UserError, counted, suggest
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import ClassCounts
from fsl_core.model.calibration import NO_FAMILIARITY, Calibration
from fsl_core.model.classifier import Classes, Classifier
from fsl_core.model.corrections import fitted, merged
from fsl_core.model.gallery import NO_GALLERY, Gallery
from fsl_core.model.held_out import HeldOut
from fsl_core.model.limits import AllocationLimit
from fsl_core.model.photos import PathLike, Photos, list_photos, look_at
from fsl_core.model.predict import OnError, Prediction, answers, embedded
from fsl_core.model.storage import (
    Architecture as Architecture,
    Description,
    find_model,
    read_gallery,
    read_tensors,
    write_model,
)
from fsl_core.runtime import Device, Runtime, isolated
from fsl_core.weights import snapshot

SAME_IMAGE = 1e-4
"""Features this close, relative to their length, differ by rounding alone."""


@dataclass
class Model:
    """A change of classes gives a new model, which shares this one's weights."""

    architecture: Architecture
    method: Method = field(repr=False)
    runtime: Runtime
    seen_classes: tuple[str, ...]
    novel_classes: tuple[str, ...] = ()
    """Unseen classes whose few shots it was trained on."""
    trained_shots: int | list[int] | None = None
    """The shot count of its last episodic stage, or the counts that it mixed."""
    calibration: Calibration = field(default_factory=Calibration)
    shots: dict[str, Tensor] = field(default_factory=dict, repr=False)
    """Features [k,...] of each few-shot class's images."""
    removed: frozenset[str] = frozenset()
    """The seen and novel classes that were taken out."""
    favour: float | None = None
    """How many times as common as an old class an added one is. None: by `default_favour`."""
    probes: HeldOut | None = field(default=None, repr=False)
    gallery: Gallery | None = field(default=None, repr=False)
    """What `fsl fit` and later additions learned from."""
    plugins: tuple[Path, ...] = ()
    """Plugin files, which are saved with it if it needs them."""

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that it answers with."""
        return self._classes.answered

    @property
    def kept_seen_classes(self) -> tuple[str, ...]:
        return self._classes.kept_seen

    @property
    def added_classes(self) -> tuple[str, ...]:
        return self._classes.added

    @property
    def _classes(self) -> Classes:
        scores_seen = bool(self.method.tags.generalized)
        return Classes(self.seen_classes, self.novel_classes, self.shots, self.removed, scores_seen)

    @property
    def is_calibrated(self) -> bool:
        return self.calibration != Calibration()

    @property
    def encoder(self) -> Encoder:
        """In float32, so that answers don't depend on the machine, and match an export's."""
        return Encoder(self.method, dataclasses.replace(self.runtime, bfloat16=False))

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.method, self._classes, self.calibration, self.favour)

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
        """Yields an answer for each image: a file, bytes, a PIL image, an array or a tensor.

        A folder stands for all the images in or below it. An unreadable one goes to `on_error`, or
        raises a `UserError` after all the others. `reject` is the share of known classes' photos to
        give up in order to turn strangers away. `explain` asks for so many nearest training photos.
        """
        if top < 1 or not 0 <= threshold <= 1:
            raise UserError("top must be at least 1, and threshold between 0 and 1.")
        if explain < 0 or not 0 <= reject < 1:
            raise UserError("explain can't be negative, and reject is a share, such as 0.05.")
        if reject and not self.calibration.known:
            raise UserError(NO_FAMILIARITY)
        if explain and not self.gallery:
            raise UserError(NO_GALLERY)
        classifier, gallery = self.classifier, self.gallery

        def each() -> Iterator[Prediction]:
            for names, features in embedded(paths, self.encoder, on_error):
                found = answers(classifier, names, features, top, threshold, reject)
                near = gallery.nearest(features, explain) if gallery and explain else repeat(())
                for answer, photos in zip(found, near, strict=False):
                    yield dataclasses.replace(answer, nearest=photos)

        return each()

    def embed(self, images: Pictures) -> np.ndarray:
        """The features [M,...] that the classifier is given, of what `predict` takes."""
        batches = [each.cpu().numpy() for _, each in embedded(images, self.encoder, None)]
        if not batches:
            raise UserError("there are no images to embed.")
        return np.concatenate(batches)

    def add_classes(
        self, photos: Photos, *, replace: bool = False, favour: float | None = None
    ) -> Self:
        """A model that also has these classes or, with `replace`, only these.

        Images of a class that it already has join that class.
        """
        if not (replace or self.method.tags.generalized or self.shots):
            raise UserError(
                f"{self.method.name} has no classifier for its seen classes, so new ones can't "
                "join them. Use --replace for a model of the new classes alone."
            )
        split, preprocess = list_photos(photos), self.architecture.preprocess
        for text in crop_warnings(split, preprocess, "`fsl fit` with --square "):
            warn(text)
        new, looks = look_at(split, self.encoder)
        for text in Copies.among(new.hashes.numpy().view(np.uint64), looks).warnings([split]):
            warn(text)
        return (self._without(self.classes) if replace else self).add_gallery(new, favour)

    def add_features(self, features: Mapping[str, Tensor], favour: float | None = None) -> Self:
        """`add_classes`, for images that `encoder` has already made features [k,...] of."""
        return self.add_gallery(Gallery.of(features) if features else None, favour)

    def add_gallery(self, new: Gallery | None, favour: float | None = None) -> Self:
        """`add_features`, with the photos' names."""
        if favour is not None and not 0 < favour < math.inf:
            raise UserError(f"favour is {favour}, but it must be a number above 0.")
        model = dataclasses.replace(self, favour=favour or self.favour)
        if new is None:
            return model
        new = dataclasses.replace(
            new, labels=tuple(map(ClassNames(self.classes).spelling, new.labels))
        )
        if self.gallery is not None:
            seen = set(self.kept_seen_classes)
            old, new = merged(self.gallery, new, seen)
            gallery = old.joined(new)
            if len(old) < len(self.gallery) or seen & set(new.labels):
                model = model._refitted(gallery)
            model.gallery = gallery.capped()
            new = new.take(np.flatnonzero([label not in seen for label in new.labels]))
        model.shots = dict(self.shots)
        for name, more in new.by_class().items() if len(new) else ():
            model.shots[name] = (
                _joined(name, self.shots[name], more) if name in self.shots else more
            )
        return model

    def uncalibrated(self) -> Self:
        """Return the model that compares its method's scores as they come."""
        return dataclasses.replace(self, calibration=Calibration())

    def without_gallery(self) -> Self:
        """For shipping: it predicts the same, but can't refit or name its training photos."""
        return dataclasses.replace(self, gallery=None)

    def _refitted(self, gallery: Gallery) -> Self:
        """Removed classes have no photos left, so they go for good."""
        if gallery.left_out:
            warn(f"refitting without {counted(gallery.left_out, 'photo')} that the gallery lacks.")
        classes, probes = self.kept_seen_classes, self.probes
        places = gallery.places(classes)
        rows = np.flatnonzero(places >= 0)
        rows = rows[np.argsort(places[rows], kind="stable")]
        parts = self.architecture.method, self.method.backbone, self.runtime
        method = fitted(*parts, gallery.features[torch.from_numpy(rows)], places[rows])
        probes = probes and probes.among([name not in self.removed for name in self.seen_classes])
        return dataclasses.replace(
            self, method=method, seen_classes=classes, removed=frozenset(), probes=probes
        )

    def remove_classes(self, names: str | Iterable[str]) -> Self:
        """A model without these classes."""
        names, known = [names] if isinstance(names, str) else list(names), self.classes
        missing = sorted(set(names) - set(known))
        if problems := [f'the model has no class "{n}". {suggest(n, known)}' for n in missing]:
            raise UserError(*problems)
        if set(names) == set(known):
            raise UserError("that would remove every class. To start afresh, use --replace.")
        return self._without(names)

    def _without(self, names: Iterable[str]) -> Self:
        gone, gallery = set(names), self.gallery
        if gallery is not None:
            gallery = gallery.take(np.flatnonzero([name not in gone for name in gallery.labels]))
        return dataclasses.replace(
            self,
            gallery=gallery,
            shots={name: shots for name, shots in self.shots.items() if name not in gone},
            removed=self.removed | (gone & {*self.seen_classes, *self.novel_classes}),
        )

    def save(self, folder: PathLike) -> None:
        """Write a new folder. It names no other file, so it can be moved."""
        backbone = self.architecture.backbone.changed(weights=None)
        description = Description(
            architecture=self.architecture.changed(backbone=backbone),
            seen_classes=self.seen_classes,
            novel_classes=self.novel_classes,
            trained_shots=self.trained_shots,
            calibration=self.calibration,
            few_shot_classes=tuple(self.shots),
            removed=tuple(sorted(self.removed)),
            favour=self.favour,
            plugins=self.plugins,
            class_count=len(self.seen_classes) + len(self.novel_classes) + len(self.shots),
        )
        features = {f"shots.{place}": shots for place, shots in enumerate(self.shots.values())}
        if self.probes:
            features |= {f"probes.{name}": part for name, part in vars(self.probes).items()}
        write_model(Path(folder), description, snapshot(self.method), features, self.gallery)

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
        folder, runtime = find_model(Path(folder)), runtime or Runtime.choose(device, alone=True)
        saved = Description.read(folder, registry, trust_code)
        weights, features = read_tensors(folder)
        features = {name: tensor.to(runtime.device) for name, tensor in features.items()}
        counts = ClassCounts(len(saved.seen_classes), len(saved.novel_classes))
        try:
            with AllocationLimit(weights, folder / "model.json"):
                method, probes = saved.architecture.build(counts, weights), None
            method.load_state_dict(weights)
            shots = {name: features[f"shots.{i}"] for i, name in enumerate(saved.few_shot_classes)}
            if f"shots.{len(shots)}" in features:
                raise KeyError("a few-shot class is missing")
            if "probes.features" in features:
                probes = HeldOut(
                    *(features[f"probes.{f.name}"] for f in dataclasses.fields(HeldOut))
                )
        except (RuntimeError, KeyError, ValueError, TypeError) as error:
            raise UserError(f"the tensors in {folder} don't fit its model.json: {error}") from error
        return cls(
            saved.architecture,
            runtime.place(method).eval(),
            runtime,
            saved.seen_classes,
            saved.novel_classes,
            saved.trained_shots,
            saved.calibration,
            shots,
            frozenset(saved.removed),
            saved.favour,
            probes,
            read_gallery(folder, [*saved.seen_classes, *shots], runtime.device),
            saved.plugins,
        )


def _joined(name: str, old: Tensor, new: Tensor) -> Tensor:
    """A class's features [k,...] with more. A repeat would pass for evidence, so it is skipped."""
    distances = torch.cdist(
        new.flatten(1), old.flatten(1), compute_mode="donot_use_mm_for_euclid_dist"
    )
    repeated = distances.amin(1) <= SAME_IMAGE * new.flatten(1).norm(dim=1)
    if count := int(repeated.sum()):
        note(f'skipped {counted(count, "image")} that "{name}" already has')
    return torch.cat([old, new[~repeated]])
