"""A trained method with all that is needed to use it, and to give it more classes."""

import dataclasses
import math
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from fsl_core.console import note
from fsl_core.errors import UserError, counted, suggest
from fsl_core.methods.method import Method
from fsl_core.methods.task import ClassCounts
from fsl_core.model.classifier import Classes, Classifier
from fsl_core.model.encoder import Encoder
from fsl_core.model.held_out import HeldOut
from fsl_core.model.photos import PathLike, Photos, embed, list_photos
from fsl_core.model.predict import OnError, Prediction, predict
from fsl_core.model.scaling import Scaling
from fsl_core.model.storage import Architecture as Architecture
from fsl_core.model.storage import Description, find_model, read_tensors, write_model
from fsl_core.model.weights import snapshot
from fsl_core.plugins.registry import Registry
from fsl_core.runtime import Device, Runtime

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
    trained_shots: int | None = None
    """The shot count of its last episodic stage."""
    calibration: dict[str, float] = field(default_factory=dict)
    """The bias that its evaluation subtracted from seen scores, by setting, such as `5w1s`."""
    scaling: Scaling = field(default_factory=Scaling)
    shots: dict[str, Tensor] = field(default_factory=dict, repr=False)
    """Features [k,...] of each few-shot class's images."""
    removed: frozenset[str] = frozenset()
    """The seen and novel classes that were taken out."""
    favour: float | None = None
    """How many times as common as an old class an added one is. None: by `default_favour`."""
    probes: HeldOut | None = field(default=None, repr=False)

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
    def encoder(self) -> Encoder:
        """In float32, so that answers don't depend on the machine, and match an export's."""
        return Encoder(self.method, dataclasses.replace(self.runtime, bfloat16=False))

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.method, self._classes, self.scaling, self.favour)

    def predict(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        top: int = 3,
        threshold: float = 0.0,
        on_error: OnError | None = None,
    ) -> Iterator[Prediction]:
        """Yields an answer for each image file, and each image in a folder or below it.

        An unreadable one goes to `on_error`, or raises a `UserError` after all the others.
        """
        if top < 1 or not 0 <= threshold <= 1:
            raise UserError("top must be at least 1, and threshold between 0 and 1.")
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        return predict(self.classifier, self.encoder, paths, top, threshold, on_error)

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
        split = list_photos(photos)
        features = embed(split, self.encoder).split(split.counts.tolist())
        model = self._without(self.classes) if replace else self
        return model.add_features(dict(zip(split.classes, features, strict=True)), favour)

    def add_features(self, features: Mapping[str, Tensor], favour: float | None = None) -> Self:
        """`add_classes`, for images that `encoder` has already made features [k,...] of."""
        if favour is not None and not 0 < favour < math.inf:
            raise UserError(f"favour is {favour}, but it must be a number above 0.")
        # Systems differ in how they spell an accent in a folder's name.
        composed = partial(unicodedata.normalize, "NFC")
        shots, known = dict(self.shots), {composed(name): name for name in self.classes}
        for given, new in features.items():
            name = known.setdefault(composed(given), given)
            shots[name] = _joined(name, shots[name], new) if name in shots else new
        return dataclasses.replace(self, shots=shots, favour=favour or self.favour)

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
        gone = set(names)
        return dataclasses.replace(
            self,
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
            scaling=self.scaling,
            few_shot_classes=tuple(self.shots),
            removed=tuple(sorted(self.removed)),
            favour=self.favour,
        )
        features = {f"shots.{place}": shots for place, shots in enumerate(self.shots.values())}
        if self.probes:
            features |= {f"probes.{name}": part for name, part in vars(self.probes).items()}
        write_model(Path(folder), description, snapshot(self.method), features)

    @classmethod
    def load(
        cls,
        folder: PathLike,
        runtime: Runtime | None = None,
        registry: Registry | None = None,
        *,
        device: Device = "auto",
    ) -> Self:
        """Open a model's folder, or the model of a run's."""
        folder, runtime = find_model(Path(folder)), runtime or Runtime.choose(device)
        saved = Description.read(folder, registry)
        weights, features = read_tensors(folder)
        features = {name: tensor.to(runtime.device) for name, tensor in features.items()}
        counts = ClassCounts(len(saved.seen_classes), len(saved.novel_classes))
        method, probes = saved.architecture.build(counts), None
        try:
            method.load_state_dict(weights)
            shots = {name: features[f"shots.{i}"] for i, name in enumerate(saved.few_shot_classes)}
            if "probes.features" in features:
                probes = HeldOut(
                    *(features[f"probes.{f.name}"] for f in dataclasses.fields(HeldOut))
                )
        except (RuntimeError, KeyError) as error:
            raise UserError(f"the tensors in {folder} don't fit its model.json: {error}") from error
        return cls(
            saved.architecture,
            runtime.place(method).eval(),
            runtime,
            saved.seen_classes,
            saved.novel_classes,
            saved.trained_shots,
            saved.calibration,
            saved.scaling,
            shots,
            frozenset(saved.removed),
            saved.favour,
            probes,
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
