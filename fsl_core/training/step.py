"""From a sampler's indices to a loss, with no wait for the device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fsl_core.console import warn
from fsl_core.data.images import Images
from fsl_core.data.preprocess import to_unit
from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import Draw
from fsl_core.methods.method import Method
from fsl_core.methods.task import Batch, Support
from fsl_core.model.cut import is_among
from fsl_core.model.encoder import Encoder
from fsl_core.model.trunk import PLAIN, Trunk
from fsl_core.training.freezing import frozen_parts
from fsl_core.training.stage import Stage


class TrainingStep(nn.Module):
    """A method with the stage's parts frozen. Calling it on a `Draw` gives the loss."""

    def __init__(
        self, method: Method, stage: Stage, images: Images, trunk: Trunk | None = None
    ) -> None:
        super().__init__()
        self.method, self.stage, self.images, self.runtime = method, stage, images, images.runtime
        self._frozen = frozen_parts(stage, method)
        self.trunk = trunk if stage.views or not stage.augment else None
        if not self.trunk and (stage.views or stage.cache):
            warn(
                "nothing is cached, so every step runs the whole backbone. That takes frozen first "
                "layers, which the method runs once an image, and `views` if it augments."
            )
        for name, parameter in method.named_parameters():
            if self._is_frozen(name):
                parameter.requires_grad_(False)
        self.encode: Callable[[Tensor], Tensor] = method.encode
        self._features: Tensor | None = None
        if self._features_are_fixed():
            self._features = Encoder(method, self.runtime, cache=True, trunk=trunk).features(images)

    def train(self, mode: bool = True) -> "TrainingStep":
        """Frozen parts stay in evaluation mode, so that their batch norm is frozen too."""
        super().train(mode)
        for name, module in self.method.named_modules():
            if self._is_frozen(name):
                module.eval()
        return self

    def forward(self, draw: Draw) -> Tensor:
        index = np.concatenate([draw.support.ravel(), draw.query.ravel()])
        labels = self.runtime.tensor(self.images.labels[index])
        support, query = self._encode(index, labels).split([draw.support.size, draw.query.size])
        support = support.view(*draw.support.shape, *support.shape[1:])
        batch = Batch(
            self.stage.objective,
            Support.of(support, self.runtime.tensor(draw.classes)),
            query.unflatten(0, draw.query.shape),
            labels[draw.support.size :].view(draw.query.shape),
        )
        return self.method.loss(batch)

    def _encode(self, index: Indices, labels: Tensor) -> Tensor:
        """Supports and queries go through the backbone together, in one batch."""
        if self._features is not None:
            return self._features[self.runtime.tensor(index)]
        preprocess, augment = self.method.backbone.preprocess, self.stage.augment
        if self.trunk:
            return self.trunk.features(self.images, index, self._views(labels), augment)
        stored = to_unit(self.images.gather(index))
        images = augment.apply(stored, preprocess.size) if augment else preprocess.centre(stored)
        if augment and (allowed := self.method.may_augment(labels)) is not None:
            images = torch.where(allowed.view(-1, 1, 1, 1), images, preprocess.centre(stored))
        images = preprocess.normalise(images)
        with self.runtime.autocast():
            return self.encode(images).float().contiguous()

    def _views(self, labels: Tensor) -> Indices | None:
        """[B]: which of its cached views each image is seen in."""
        if not self.stage.augment:
            return None
        views = 1 + torch.randint(self.stage.views, labels.shape)
        if (allowed := self.method.may_augment(labels)) is not None:
            views = views.where(allowed.cpu(), PLAIN)
        return views.numpy()

    def _is_frozen(self, name: str) -> bool:
        return is_among(name, self._frozen)

    def _features_are_fixed(self) -> bool:
        """Whether each image has one feature for the whole stage, which is then computed once."""
        if self.stage.augment or not (self.method.cacheable and self._is_frozen("backbone")):
            return False
        return not self.method.eval().encode(self.method.backbone.blank_image()).requires_grad
