"""Stored images to features, in batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.console import progress
from fsl_core.data.images import Images
from fsl_core.data.io.cache import cached
from fsl_core.data.io.pixels import Pixels
from fsl_core.data.io.row_file import Records
from fsl_core.data.io.store import Store
from fsl_core.data.split import Indices
from fsl_core.features.trunk import Trunk, repeatable_kernels
from fsl_core.files import digest
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import Examples
from fsl_core.runtime import Runtime
from fsl_core.tensor_buffer import TensorBuffer
from fsl_core.weights import digest_tensors

FEATURES_FORMAT = 2
PROBE_IMAGES = 2
BATCHES_A_ROUND = 16
"""Features are cached after so many batches, so an interrupted run loses little."""
LARGER_AFTER_TRUNK = 8
"""The layers after a trunk have small maps, so batches can be this many times as large."""


@dataclass(frozen=True)
class Encoder:
    """Runs a method's `encode` for inference."""

    method: Method
    runtime: Runtime
    cache: bool = False
    """Keep each image's features in `FSL_CACHE`. Not worth it while the weights are changing."""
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
        with self.runtime.inference():
            return self.method.encode(images).float().contiguous()

    def features(self, images: Images) -> Tensor:
        """[M,...] for every image."""
        if images.parts:
            return torch.cat([self.features(part) for part in images.parts])
        if not (self.cache and len(images)):
            return self._encode_all(images)
        features, start = torch.empty(0), 0
        for store in images.stores:
            rows, start = images.rows - start, start + len(store.pixels)
            if len(inside := np.flatnonzero((rows >= 0) & (rows < len(store.pixels)))):
                found = self._read_or_encode(images.take(inside), store, rows[inside])
                if len(found) == len(images):
                    return found.to(self.runtime.device)
                features = features if len(features) else torch.empty(len(images), *found.shape[1:])
                features[inside] = found
        return features.to(self.runtime.device)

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

    def _read_or_encode(self, images: Images, store: Store, rows: Indices) -> Tensor:
        """Features on the CPU of images that are `rows` of a store. Each is embedded only once."""
        behaviour, probed = self.probe(np.array(store.pixels[:PROBE_IMAGES]))
        rounding = [self.trunk.key] if self.trunk else []
        name = digest(FEATURES_FORMAT, store.fingerprint, behaviour, *rounding)
        records = Records(cached("features", f"{name}.f32"), probed[0].numel(), np.float32)
        values, found = distributed.from_leader(lambda: records.read(rows))

        def keep(index: Indices, features: Tensor) -> None:
            places = missing[index]
            values[places] = features.cpu().reshape(len(places), -1).numpy()
            if distributed.is_leader():
                records.write(rows[places], values[places])

        if len(missing := np.flatnonzero(~found)):
            self._encode_in_rounds(images.take(missing), keep)
        return torch.from_numpy(values).view(len(rows), *probed.shape[1:])

    def _encode_all(self, images: Images) -> Tensor:
        features = TensorBuffer(len(images))
        self._encode_in_rounds(images, lambda _, some: features.append(some))
        return features.tensor().to(self.runtime.device)

    def _encode_in_rounds(self, images: Images, keep: Callable[[Indices, Tensor], None]) -> None:
        """Hand `keep` the places and features of some images at a time, in order.

        Processes share out whole batches, so the features are those that one would compute.
        """
        every = np.split(np.arange(len(images)), range(0, len(images), self.batch_size)[1:])
        step = BATCHES_A_ROUND * distributed.size()
        with progress("embedding images", len(images) // distributed.size()) as advance:
            for batches in (every[start : start + step] for start in range(0, len(every), step)):
                mine = [one for at, one in enumerate(batches) if distributed.owns(at, len(batches))]
                features = TensorBuffer(sum(map(len, mine)))
                for batch in mine:
                    features.append(self._encode_some(images, batch))
                    advance(len(batch))
                keep(np.concatenate(batches), distributed.concatenate(features.tensor()))

    @torch.no_grad()
    def _encode_some(self, images: Images, index: Indices) -> Tensor:
        if self.trunk is None:
            return self.encode(images.gather(index))
        self.method.eval()
        return self.trunk.features(images, index)
