"""Stored images to features, in batches."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from fsl_core import team
from fsl_core.console import progress
from fsl_core.data.images import Images
from fsl_core.data.split import rank_in_class
from fsl_core.files import atomic, cache_folder, digest
from fsl_core.methods.method import Method
from fsl_core.methods.task import Examples
from fsl_core.rows import Rows
from fsl_core.runtime import Runtime

FEATURES_FORMAT = 1
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**17, 2**22
PROBE_IMAGES = 4


@dataclass(frozen=True)
class Encoder:
    """Runs a method's `encode` for inference."""

    method: Method
    runtime: Runtime
    cache: bool = False
    """Keep features in `FSL_CACHE`. Not worth it for weights that are still changing."""

    @property
    def batch_size(self) -> int:
        pixels = GPU_BATCH_PIXELS if self.runtime.on_gpu else CPU_BATCH_PIXELS
        return max(pixels // self.method.backbone.preprocess.size**2, 8)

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
        if not self.cache:
            return self._encode_all(images)
        path = cache_folder("features") / f"{self._key(images)}.safetensors"
        if (cached := team.from_leader(lambda: _read_features(path))) is not None:
            return cached.to(self.runtime.device, copy=True)
        features = self._encode_all(images)
        if team.is_leader():
            with atomic(path) as partial:
                save_file({"features": features}, partial)
        return features

    def examples(self, train: Images) -> Examples:
        def encode(per_class: int | None) -> tuple[Tensor, Tensor]:
            kept = rank_in_class(train.labels) < (per_class or len(train))
            images = train if kept.all() else train.take(np.flatnonzero(kept))
            return self.features(images), self.runtime.tensor(images.labels)

        return encode

    def _encode_all(self, images: Images) -> Tensor:
        """Processes share out whole batches, so the features are those that one would compute."""
        batches = np.split(np.arange(len(images)), range(0, len(images), self.batch_size)[1:])
        mine = [batch for index, batch in enumerate(batches) if team.owns(index, len(batches))]
        features = Rows(count := sum(map(len, mine)))
        with progress("embedding images", count) as advance:
            for batch in mine:
                features.append(self.encode(images.gather(batch)))
                advance(len(batch))
        return team.concatenate(features.tensor()).to(self.runtime.device)

    def _key(self, images: Images) -> str:
        """A few real features are part of it, so that an edit to a plugin's code is noticed."""
        probe = self.encode(images.gather(np.arange(min(PROBE_IMAGES, len(images)))))
        tensors = {**self.method.backbone.state_dict(), "probe": probe}
        return digest(FEATURES_FORMAT, images.fingerprint, digest_tensors(tensors))


def _read_features(path: Path) -> Tensor | None:
    try:
        return load_file(path)["features"]
    except (OSError, SafetensorError):
        return None


def digest_tensors(tensors: Mapping[str, Tensor]) -> str:
    sha = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        sha.update(name.encode())
        sha.update(tensor.detach().cpu().float().numpy().tobytes())
    return sha.hexdigest()[:16]
