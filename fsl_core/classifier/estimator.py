"""`fsl fit` as a scikit-learn estimator."""

import os
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
from torch import Tensor

from fsl_core.classifier.fit import fit
from fsl_core.classifier.fit_features import fit_features
from fsl_core.console import note
from fsl_core.model.model import Model
from fsl_core.runtime import Device, Runtime, isolated

SMOOTH = 0.3
"""The least correlation between neighbouring pixels of a picture. Features have next to none."""


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`fsl_core.fit` as a scikit-learn estimator, on images or on features.

    X is features [M,D], or [M,T,D], which are flattened. Or it is images as `Model.predict` takes
    them, in a list, an array or a table of one column. After `fit` on images, `model_` is the
    `Model`. There is no `sample_weight`.

    Args:
        backbone: The name of a pretrained timm or Hugging Face model.
        size: The side of its input, in pixels.
        weights: Its checkpoint, in place of a download.
        device: Where to work. With `auto`, features stay on the CPU, so a pickle opens anywhere.

    Example:
        >>> X = [[0.0, 1.0], [0.1, 0.9], [0.2, 1.1], [1.0, 0.0], [0.9, 0.1], [1.1, 0.2]]
        >>> estimator = FewShotClassifier().fit(X, ["up", "up", "up", "right", "right", "right"])
        >>> estimator.predict([[0.1, 1.0], [1.0, 0.1]]).tolist()
        ['up', 'right']
    """

    def __init__(
        self,
        backbone: str | None = None,
        size: int | None = None,
        weights: str | None = None,
        device: Device = "auto",
    ) -> None:
        self.backbone, self.size, self.weights, self.device = backbone, size, weights, device

    @isolated()
    def fit(self, X: Any, y: Any) -> Self:
        """Fit and calibrate a classifier, for classes that are equally common.

        Args:
            X: M images, or their features.
            y: Their classes [M].

        Returns:
            The estimator itself.
        """
        X = _single_column(X)
        if _are_tokens(X):
            note(f"X is taken as features, {list(np.shape(X[0]))} a row, and not as grey images")
            X = _flattened(X)
        self.takes_images_ = _are_images(X)
        if self.takes_images_:
            y = validate_data(self, y=y)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs two.")
        names = np.array(self._names(), object)[labels].tolist()
        if self.takes_images_:
            # `fit` wants two classes of two images, so a lone one is given twice.
            counts, images = np.bincount(labels), list(X)
            twice = np.flatnonzero(counts[labels] == 1) if (counts > 1).sum() < 2 else labels[:0]
            photos: dict[str, list[Any]] = {name: [] for name in self._names()}
            for row in [*range(len(labels)), *twice]:
                photos[names[row]].append(images[row])
            self.model_ = fit(photos, **self.get_params()).model
        else:
            self.unit_ = float(np.sqrt(np.mean(X.astype(float) ** 2))) or 1.0
            runtime = Runtime.choose("cpu" if self.device == "auto" else self.device, alone=True)
            self.model_ = fit_features(self._with_unit(X).to(runtime.device), names)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute each class's probability.

        Args:
            X: M images or their features, whichever `fit` was given.

        Returns:
            The probabilities [M,C], in the order of `classes_`.
        """
        check_is_fitted(self)
        if self.takes_images_:
            features = torch.from_numpy(self.model_.embed(list(_single_column(X))))
        else:
            X = validate_data(self, _flattened(X), dtype=np.float32, reset=False)
            features = self._with_unit(X)
        found = self.model_.classifier.probabilities(features.to(self.model_.runtime.device))
        columns = {name: place for place, name in enumerate(self.model_.classes)}
        return np.asarray(found.cpu().numpy()[:, [columns[name] for name in self._names()]])

    def predict(self, X: Any) -> np.ndarray:
        """Name the likeliest class of each row.

        Args:
            X: M images or their features, whichever `fit` was given.

        Returns:
            The classes [M].
        """
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def __getstate__(self) -> dict[str, Any]:
        """A timm backbone's class is made on demand and has no pickle, so the model's files go."""
        state = dict(super().__getstate__())
        if state.get("takes_images_") and "model_" in state:
            with tempfile.TemporaryDirectory() as folder:
                self.model_.save(folder)
                files = filter(Path.is_file, Path(folder).iterdir())  # predicting needs no others
                state["model_"] = {file.name: file.read_bytes() for file in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(files := state.get("model_"), dict):
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, name).write_bytes(content)
                self.model_ = Model.load(folder, device=self.device)

    def _names(self) -> list[str]:
        return list(map(str, self.classes_.tolist()))

    def _with_unit(self, X: np.ndarray) -> Tensor:
        """With one constant feature, so that a cosine can tell short vectors from long ones."""
        return torch.nn.functional.pad(torch.tensor(X / self.unit_).float(), (0, 1), value=1)


def _is_file_or_picture(value: object) -> bool:
    return isinstance(value, str | os.PathLike | bytes | Image.Image)


def _single_column(X: Any) -> Any:
    """The column of a table [M,1] of paths or pictures. Any other `X` is returned as it is."""
    if getattr(X, "ndim", 0) == 2 and X.shape[0] and X.shape[1] == 1 and not torch.is_tensor(X):
        cells = np.asarray(X)
        if cells.ndim == 2 and (_is_file_or_picture(cells[0, 0]) or np.ndim(cells[0, 0]) >= 2):
            return cells[:, 0].tolist()
    return X


def _are_tokens(X: Any) -> bool:
    """Whether `X` [M,T,D] is features: floats beyond [0, 1], whose neighbours aren't alike."""
    if not isinstance(X, np.ndarray | Tensor | list) or not _are_images(X):
        return False
    if not isinstance(X[0], np.ndarray | Tensor) or X[0].ndim != 2 or X[0].shape[1] < 2:
        return False
    if len({getattr(each, "shape", None) for each in X}) > 1:
        return False
    sample = [each if torch.is_tensor(each) else torch.tensor(each.copy()) for each in X[:32]]
    if not sample[0].is_floating_point():
        return False
    values = torch.stack(sample).float()
    if values.min() >= 0 and values.max() <= 1:
        return False
    neighbours = torch.stack([values[..., 1:].flatten(), values[..., :-1].flatten()])
    return bool(neighbours.corrcoef()[0, 1] < SMOOTH)


def _flattened(X: Any) -> Any:
    """[M,T,D] → [M,T·D]. A table is returned as it is."""
    if isinstance(X, np.ndarray | Tensor | list) and len(X) and np.ndim(X[0]) == 2:
        return np.asarray(X).reshape(len(X), -1)
    return X


def _are_images(X: Any) -> bool:
    if getattr(X, "ndim", 0) == 2 or not hasattr(X, "__len__") or not len(X):
        return False
    first = next(iter(X))
    return _is_file_or_picture(first) or np.ndim(first) >= 2
