"""How far an exported file's answers are from its model's, on a user's photos."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fsl_core.console import progress
from fsl_core.data.io.decode import decode
from fsl_core.data.io.opening import RawImage
from fsl_core.data.io.pictures import Pictures, named_images
from fsl_core.errors import UserError
from fsl_core.features.photos import embed_all
from fsl_core.model.model import Model


@dataclass(frozen=True)
class Agreement:
    """An exported file's answers for some photos, beside those of its model."""

    images: int
    """How many photos were compared."""
    changed: tuple[str, ...]
    """The paths of those that the file gives another class."""
    largest_difference: float
    """Between the two probabilities of any class for any photo, from 0 to 1."""


@dataclass(frozen=True)
class Reference:
    """Photos, and a model's own probabilities [M,classes] for them."""

    model: Model
    images: list[tuple[str, RawImage]]
    probabilities: np.ndarray

    @classmethod
    def of(cls, model: Model, photos: Pictures) -> Self:
        """Answer the photos. Unreadable ones are refused together."""
        given, errors = list(named_images(photos)), list[UserError]()
        if not given:
            raise UserError("there are no photos to compare answers on.")
        found = embed_all(given, len(given), model.encoder, errors.append)
        if errors:
            raise UserError(*map(str, errors))
        images = [(name, raw) for name, raw in given if not isinstance(raw, UserError)]
        return cls(model, images, model.classifier.probabilities(found.features).cpu().numpy())

    def compare(self, content: bytes) -> Agreement:
        """Answer the photos with the ONNX file whose bytes are `content`."""
        import onnxruntime

        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = np.empty_like(self.probabilities)
        with progress("comparing answers", len(self.images)) as advance:
            for row, (name, raw) in enumerate(self.images):
                pixels = decode(raw, self.model.architecture.preprocess, name)
                found[row] = session.run(["probabilities"], {"pixels": pixels[None]})[0][0]
                advance()
        rows = np.flatnonzero(found.argmax(1) != self.probabilities.argmax(1))
        difference = float(np.abs(found - self.probabilities).max())
        return Agreement(len(found), tuple(self.images[row][0] for row in rows), difference)
