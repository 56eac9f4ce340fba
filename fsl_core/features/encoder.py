"""Stored images to features, in batches."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.console import progress
from fsl_core.data.images import Images
from fsl_core.data.io.cache import cached, go_without, keep_within_limit
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.split import Indices
from fsl_core.errors import UserError
from fsl_core.features.trunk import Trunk, repeatable_kernels
from fsl_core.files import digest
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import Examples
from fsl_core.runtime import Runtime
from fsl_core.tensor_buffer import TensorBuffer
from fsl_core.weights import digest_tensors, read_weights, save_weights

FEATURES_FORMAT = 1
PROBE_IMAGES = 4
LARGER_AFTER_TRUNK = 8
"""The layers after a trunk have small maps, so batches can be this many times as large."""


@dataclass(frozen=True)
class Encoder:
    """Runs a method's `encode` for inference."""

    method: Method
    runtime: Runtime
    cache: bool = False
    """Keep features in `FSL_CACHE`. Not worth it for weights that are still changing."""
    trunk: Trunk | None = None
    """The method's frozen first layers, whose cached output `features` then starts from."""

    @property
    def batch_size(self) -> int:
        size = self.runtime.batch_size(self.method.backbone.preprocess.size)
        return size * LARGER_AFTER_TRUNK if self.trunk else size

    @torch.no_grad()
    def encode(self, pixels: Tensor) -> Tensor:
        """uint8 [B,side,side,C] → float32 features [B,...]. Puts the method in evaluation mode."""
        if self.method.training:
            self.method.eval()
        images = self.method.backbone.preprocess.apply(pixels)
        with self.runtime.autocast():
            return self.method.encode(images).float().contiguous()

    def features(self, images: Images) -> Tensor:
        """[M,...] for every image."""
        if images.parts:
            return torch.cat([self.features(part) for part in images.parts])
        if not self.cache:
            return self._encode_all(images)
        path = cached("features", f"{self._key(images)}.safetensors")
        if (found := distributed.from_leader(lambda: _read_features(path))) is not None:
            return found.to(self.runtime.device, copy=True)
        features = self._encode_all(images)
        if distributed.is_leader():
            try:
                save_weights(path, {"features": features.cpu()})
                keep_within_limit()
            except OSError as error:
                go_without(error)
        return features

    def make_look_up(self, images: Images) -> Callable[[Indices], Tensor]:
        """Make a function from indices [n] to features [n,...], computed once if they can be."""
        if not self.method.tags.cacheable:
            return lambda index: self.encode(images.gather(index))
        features = self.features(images)
        return lambda index: features.index_select(0, self.runtime.tensor(index))

    def examples(self, train: Images) -> Examples:
        def encode(per_class: int | None) -> tuple[Tensor, Tensor]:
            images = train.first(per_class)
            return self.features(images), self.runtime.tensor(images.labels)

        return encode

    def probe(self, pixels: Pixels) -> tuple[str, Tensor]:
        """Return a hash of the backbone's weights and of some images' features, and those features.

        In a cache's key, it notices an edit to a plugin's code too.
        """
        with repeatable_kernels():
            features = self.encode(self.runtime.tensor(pixels))
        return digest_tensors({**self.method.backbone.state_dict(), "probe": features}), features

    def _encode_all(self, images: Images) -> Tensor:
        """Processes share out whole batches, so the features are those that one would compute."""
        batches = np.split(np.arange(len(images)), range(0, len(images), self.batch_size)[1:])
        mine = [each for at, each in enumerate(batches) if distributed.owns(at, len(batches))]
        features = TensorBuffer(count := sum(map(len, mine)))
        with progress("embedding images", count) as advance:
            for batch in mine:
                features.append(self._encode_some(images, batch))
                advance(len(batch))
        return distributed.concatenate(features.tensor()).to(self.runtime.device)

    @torch.no_grad()
    def _encode_some(self, images: Images, index: Indices) -> Tensor:
        if self.trunk is None:
            return self.encode(images.gather(index))
        self.method.eval()
        return self.trunk.features(images, index)

    def _key(self, images: Images) -> str:
        # Not `gather`, which would put all the images on a GPU.
        behaviour, _ = self.probe(images.read(np.arange(min(PROBE_IMAGES, len(images)))))
        rounding = [self.trunk.key] if self.trunk else []
        return digest(FEATURES_FORMAT, images.fingerprint, behaviour, *rounding)


def _read_features(path: Path) -> Tensor | None:
    try:
        return read_weights(path)["features"]
    except (UserError, KeyError):
        return None
