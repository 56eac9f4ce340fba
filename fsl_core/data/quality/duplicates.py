"""Finding exact and near duplicates, in time that grows with the number of images."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fsl_core.data.io.pixels import Pixels
from fsl_core.data.split import Indices

SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL = 12, 16
STRONG_CONTRAST = 4.0
"""In grey levels. Beyond it, contrast counts by its logarithm."""
NEAR = 0.95
"""The least correlation between the signatures of near duplicates."""
ROUNDS, BLOCK, CODE_BITS = 24, 256, 24
MAX_PARTNERS = 4
"""Of one image in one round, or the frames of a video would make millions of pairs."""
FAINTEST = 2.0
"""Signatures are divided by no less, so that the noise of a blank image matches nothing."""


def find_duplicates(
    hashes: NDArray[np.uint64], signatures: Tensor
) -> tuple[list[Indices], dict[tuple[int, int], float]]:
    """Find the `exact_groups` of some images, and the `near_pairs` among those that differ."""
    groups, signatures = exact_groups(hashes), signatures.clone()
    for group in groups:
        signatures[group[1:]] = 0  # the first stands for its group
    return groups, near_pairs(signatures)


def exact_groups(hashes: NDArray[np.uint64]) -> list[Indices]:
    """The indices of each set of two or more identical images."""
    _, group, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[group] > 1)
    repeated = repeated[np.argsort(group[repeated], kind="stable")]
    groups = np.split(repeated, counts[counts > 1].cumsum())[:-1]
    return sorted(groups, key=lambda members: members[0])


def signatures(pixels: Pixels) -> Tensor:
    """[n,side,side,C] → [n,D]: a grey thumbnail's local contrast, which resizing leaves alone.

    The margin is cut and strong edges are damped, or all pictures in like frames would match.
    """
    side = min(max(pixels.shape[1] // 4, SMALLEST_THUMBNAIL), LARGEST_THUMBNAIL)
    inner = slice(side // 8, -(side // 8))
    grey = sum(torch.from_numpy(pixels).unbind(3), torch.zeros(())) / pixels.shape[3]
    small = F.adaptive_avg_pool2d(grey[:, None], side)
    detail = (small - F.avg_pool2d(small, 3, stride=1, padding=1))[..., inner, inner]
    return F.normalize(torch.asinh(detail / STRONG_CONTRAST).flatten(1), eps=FAINTEST)


def near_pairs(signatures: Tensor) -> dict[tuple[int, int], float]:
    """The correlation of each pair of indices that reaches `NEAR`.

    Each round sorts the images by the side that they take of random planes, which brings alike
    ones together, and compares each block of neighbours. A pair need meet in one round only.
    """
    generator, pairs = torch.Generator().manual_seed(0), {}
    for _ in range(ROUNDS if len(signatures) > BLOCK else 1):
        planes = torch.randn(signatures.shape[1], CODE_BITS, generator=generator)
        codes = (signatures @ planes > 0).float() @ 2.0 ** torch.arange(CODE_BITS)
        for block in codes.argsort(stable=True).split(BLOCK):
            members = signatures[block]
            similarity = (members @ members.T).fill_diagonal_(0)
            if similarity.max() >= NEAR:
                values, partners = similarity.topk(min(MAX_PARTNERS, len(block)))
                for row, rank in (values >= NEAR).nonzero().tolist():
                    first, second = sorted((int(block[row]), int(block[partners[row, rank]])))
                    pairs[first, second] = min(float(values[row, rank]), 1.0)
    return dict(sorted(pairs.items()))
