"""A backbone's frozen first layers, run once for each image."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.augment import Distortion
from fsl_core.data.images import Images
from fsl_core.data.io.cache import cached
from fsl_core.data.io.row_file import Records
from fsl_core.data.io.store import Store
from fsl_core.data.preprocess import to_unit
from fsl_core.data.split import Indices
from fsl_core.errors import RunError
from fsl_core.features.cut import Cut, is_among, modes
from fsl_core.files import digest
from fsl_core.interfaces.method import Method
from fsl_core.runtime import Runtime
from fsl_core.weights import digest_tensors

TRUNK_FORMAT = 1
PLAIN = 0
"""The view that isn't augmented."""


@contextmanager
def repeatable_kernels() -> Iterator[None]:
    """Keep cuDNN from choosing kernels by timing them, for outputs that go into a cache key."""
    cudnn = torch.backends.cudnn
    before = cudnn.benchmark, cudnn.deterministic
    cudnn.benchmark, cudnn.deterministic = False, True
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic = before


class Trunk:
    """The layers before a cut. Their output is kept in `FSL_CACHE`, in float16, when first needed.

    It is found again by the images' pixels and the layers' weights, so stages and runs share it.
    """

    def __init__(self, cut: Cut, frozen: Sequence[str], runtime: Runtime, probe: Tensor) -> None:
        self.cut, self.runtime, self.preprocess = cut, runtime, cut.method.backbone.preprocess
        with modes(cut.method, frozen), repeatable_kernels():
            output = self._run(probe)
        self._shape = output.shape[1:]
        # Maps are stored in the order that they have in memory, which is usually channels-last.
        strides = output.stride()
        self._order = sorted(range(output.ndim), key=lambda axis: (axis > 0, -strides[axis]))
        tensors = {n: t for n, t in cut.method.state_dict().items() if is_among(n, frozen)}
        # A real output is part of the key, so that an edit to a plugin's code is noticed.
        weights = digest_tensors({**tensors, "probe": output})
        self.key = digest(TRUNK_FORMAT, cut.name, self._order, self.preprocess.plain(), weights)

    @classmethod
    def of(cls, method: Method, frozen: Sequence[str], runtime: Runtime) -> Self | None:
        """None if `frozen` has none of the first layers, or the network can't be cut after them."""
        preprocess = method.backbone.preprocess
        shape = (2, preprocess.side, preprocess.side, preprocess.channels)
        noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        probe = preprocess.apply(runtime.tensor(noise))
        cut = Cut.find(method, frozen, probe) if method.tags.cacheable else None
        return cls(cut, frozen, runtime, probe) if cut else None

    def features(
        self,
        images: Images,
        index: Indices,
        views: Indices | None = None,
        augment: Distortion | None = None,
    ) -> Tensor:
        """[n,...] of some images, each in one of its numbered `views`, or else plain."""
        views = np.full(len(index), PLAIN) if views is None else views
        stored = np.empty((len(index), self._shape.numel()), np.float16)
        rows = images.rows[index]
        for store in images.stores:
            inside = (rows >= 0) & (rows < len(store.pixels))
            for view in np.unique(views[inside]).tolist():
                chosen = inside & (views == view)
                stored[chosen] = self._outputs(store, rows[chosen], view, augment)
            rows = rows - len(store.pixels)
        shape = (len(index), *self._shape)
        activations = self.runtime.tensor(stored).view([shape[a] for a in self._order])
        # Converted last, since torch takes 40 times as long over a contiguous tensor on a CPU.
        activations = activations.permute(np.argsort(self._order).tolist()).float()
        with self.runtime.autocast():
            features = self.cut.after(activations)
        return features.float().contiguous()

    def _outputs(
        self, store: Store, rows: Indices, view: int, augment: Distortion | None
    ) -> np.ndarray:
        """float16 [n,size], computed for the rows that the cache lacks."""
        distortion = augment.plain() if augment and view != PLAIN else None
        name = digest(self.key, store.fingerprint, view, distortion)
        records = Records(cached("trunks", f"{name}.f16"), self._shape.numel())
        outputs, found = records.read(rows)
        missing, batch = np.flatnonzero(~found), self.runtime.batch_size(self.preprocess.size)
        for start in range(0, len(missing), batch):
            places = missing[start : start + batch]
            images = self._view(store, rows[places], view, augment)
            computed = self._run(self.preprocess.normalise(images.to(self.runtime.device)))
            outputs[places] = _halved(computed.permute(self._order).flatten(1))
            records.write(rows[places], outputs[places])
        return outputs

    def _view(self, store: Store, rows: Indices, view: int, augment: Distortion | None) -> Tensor:
        """[n,C,size,size]. A view depends on the image and its number alone."""
        images = to_unit(torch.from_numpy(store.pixels[rows]))
        if view == PLAIN or augment is None:
            return self.preprocess.centre(images)
        distorted = []
        with torch.random.fork_rng([]):
            for image, pixels in zip(images, store.hashes[rows].tolist(), strict=True):
                torch.default_generator.manual_seed((pixels + view) % 2**63)
                distorted.append(augment.apply(image[None], self.preprocess))
        return torch.cat(distorted)

    def _run(self, images: Tensor) -> Tensor:
        with self.runtime.inference():
            return self.cut.before(images)


def _halved(outputs: Tensor) -> np.ndarray:
    halved = outputs.half()
    if not halved.isfinite().all():
        raise RunError(
            "the frozen layers' output doesn't fit in float16. Set the stage's cache to false."
        )
    return halved.cpu().numpy()
