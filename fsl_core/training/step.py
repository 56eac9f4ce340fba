"""From a sampler's indices to a loss, with no wait for the device."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core.console import note, warn
from fsl_core.data.images import Images
from fsl_core.data.preprocess import to_unit
from fsl_core.data.split import Indices
from fsl_core.episodes.sampler import PADDING, Draw
from fsl_core.errors import UserError
from fsl_core.features.cut import is_among
from fsl_core.features.encoder import Encoder
from fsl_core.features.trunk import PLAIN
from fsl_core.interfaces.task import Batch, Support
from fsl_core.training.freezing import list_frozen_parts
from fsl_core.training.stage import Stage


class TrainingStep(nn.Module):
    """A method with the stage's parts frozen. Calling it on a `Draw` gives the loss."""

    def __init__(self, encoder: Encoder, stage: Stage, images: Images) -> None:
        super().__init__()
        self.method, self.stage, self.images = encoder.method, stage, images
        self.runtime, self.distortion = images.runtime, stage.distortion()
        self._frozen = list_frozen_parts(stage, self.method)
        self.named_losses: dict[str, Tensor] = {}
        """Those of the last call."""
        self.image_size = self.method.backbone.preprocess.size
        """The side to train at, which the stage's `sizes` lower at first."""
        for name, parameter in self.method.named_parameters():
            if is_among(name, self._frozen):
                parameter.requires_grad_(False)
        self.encode: Callable[[Tensor], Tensor] = self.method.encode
        self._find_features = self._choose_source(encoder)

    def train(self, mode: bool = True) -> "TrainingStep":
        """Frozen parts stay in evaluation mode, so that their batch norm is frozen too."""
        super().train(mode)
        for name, module in self.method.named_modules():
            # cuDNN can't take a gradient through a recurrent layer in evaluation mode.
            if is_among(name, self._frozen):
                module.training = isinstance(module, nn.RNNBase) and not module.dropout and mode
        return self

    def forward(self, draw: Draw) -> Tensor:
        views = _Views(self, draw)
        labels = self.runtime.tensor(self.images.labels[views.index])
        shots, query = views.parted(self._find_features(views))
        classes = self.runtime.tensor(draw.classes)
        if views.kept.all():
            support = Support.of(shots, classes)
        else:
            support = Support.padded(shots, self.runtime.tensor(views.kept), classes)
        if self.method.tags.uses_names and draw.classes.size:
            support = self.method.with_names(support, np.array(self.images.names)[draw.classes])
        labels = labels[views.shots :].view(draw.query.shape)
        batch = Batch(self.stage.objective, support, query, labels, draw, views)
        return self._total(self.method.loss(batch))

    def _total(self, loss: Any) -> Tensor:
        parts = dict(loss) if isinstance(loss, Mapping) else {"": loss}
        if not (parts and all(torch.is_tensor(p) and p.numel() == 1 for p in parts.values())):
            raise UserError(
                f"{self.method.name}.loss must give one number as a tensor, or a mapping of names "
                "to such tensors."
            )
        self.named_losses = {f"loss_{n}": p.detach().reshape(()) for n, p in parts.items() if n}
        first, *others = (part.reshape(()) for part in parts.values())
        total: Tensor = sum(others, first)
        return total

    def _choose_source(self, encoder: Encoder) -> Callable[["_Views"], Tensor]:
        """Choose the cheapest way from a draw's images to their features, for the whole stage."""
        stage, images = self.stage, self.images
        trunk = encoder.trunk if stage.views or not (self.distortion or stage.sizes) else None
        if not trunk and (stage.views or stage.cache):
            warn(
                "nothing is cached, so every step runs the whole backbone. That takes frozen first "
                "layers, which the method runs once an image, and `views` if it augments."
            )
        if self._features_are_fixed():
            features = encoder.features(images)
            return lambda views: features[self.runtime.tensor(views.index)]
        if trunk:
            return lambda views: trunk.features(
                images, views.index, self._draw_views(views.index), self.distortion
            )
        if stage.compile:
            note("compiling the backbone")
            torch.compiler.reset()  # or earlier stages would count against torch's limit of shapes
            self.encode = torch.compile(self.encode)
        return lambda views: views.encode(views.images)

    def view(self, index: Indices) -> Tensor:
        """[B,C,H,W]: images as the backbone takes them, distorted anew."""
        preprocess, stored = self.method.backbone.preprocess, to_unit(self.images.gather(index))
        if self.distortion:
            images = self.distortion.apply(stored, preprocess)
            allowed = self.method.may_augment(self.runtime.tensor(self.images.labels[index]))
            if allowed is not None:
                images = torch.where(allowed.view(-1, 1, 1, 1), images, preprocess.centre(stored))
        else:
            images = preprocess.centre(stored)
        if self.image_size != preprocess.size:
            images = F.interpolate(images, self.image_size, mode="bilinear", antialias=True)
        return preprocess.normalise(images)

    def _draw_views(self, index: Indices) -> Indices | None:
        """[B]: which of its cached views each image is seen in."""
        if not self.distortion:
            return None
        labels = self.runtime.tensor(self.images.labels[index])
        views = 1 + torch.randint(self.stage.views, labels.shape)
        if (allowed := self.method.may_augment(labels)) is not None:
            views = views.where(allowed.cpu(), PLAIN)
        return views.numpy()

    def _features_are_fixed(self) -> bool:
        """Whether each image has one feature for the whole stage, which is then computed once."""
        is_frozen = self.method.tags.cacheable and is_among("backbone", self._frozen)
        if self.distortion or self.stage.sizes or not is_frozen:
            return False
        return not self.method.eval().encode(self.method.backbone.blank_image()).requires_grad


class _Views:
    """One draw's images in a row: the shots without any padding, and then the queries."""

    def __init__(self, step: TrainingStep, draw: Draw) -> None:
        self.step, self.draw, self.kept = step, draw, draw.support != PADDING
        self.index = np.concatenate([draw.support[self.kept], draw.query.ravel()])
        self.shots = len(self.index) - draw.query.size

    @cached_property
    def images(self) -> Tensor:
        return self.step.view(self.index)

    def parted(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """[B,...] → the shots' [T,N,K,...] and the queries' [T,Q,...]."""
        shots, query = values.split([self.shots, self.draw.query.size])
        if self.shots < self.kept.size:
            shots = shots[self.step.runtime.tensor((self.kept.cumsum() - 1).clip(0))]
        shape = values.shape[1:]
        return shots.view(*self.kept.shape, *shape), query.view(*self.draw.query.shape, *shape)

    def drawn(self) -> tuple[Tensor, Tensor]:
        return self.parted(self.images)

    def again(self) -> Tensor:
        images = self.step.view(self.draw.query.ravel())
        return images.view(*self.draw.query.shape, *images.shape[1:])

    def encode(self, images: Tensor) -> Tensor:
        with self.step.runtime.autocast():
            return self.step.encode(images).float().contiguous()
