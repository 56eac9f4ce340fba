"""Finding the test or validation photos that a model learned from, or whose group it did."""

import numpy as np
import torch
from torch import Tensor

from fsl_core.data.quality.duplicates import NEAR
from fsl_core.model.gallery import Gallery

TIMES_CLOSER = 4
"""How much closer a copy is to its original than to the photos that merely look like it."""
MAX_PAIRS = 2**24


def find_leaks(photos: Gallery, training: Gallery) -> np.ndarray:
    """[M]: whether each photo is a copy of a training photo, or of the same group as one."""
    shares_group = torch.isin(photos.groups, training.groups) & (photos.groups != 0)
    return np.asarray(shares_group.numpy() | find_training_copies(photos, training))


def find_training_copies(photos: Gallery, training: Gallery) -> np.ndarray:
    """Find the photos that repeat a training photo: exactly, or resized or encoded again.

    Args:
        photos: The photos to measure on, with the training classes' spellings.
        training: The training photos. If it has no signatures, only exact copies are found.

    Returns:
        [M]: whether each of `photos` is a copy.
    """
    copies = torch.isin(photos.hashes, training.hashes)
    if not (photos.signatures.numel() and training.signatures.numel()):
        return copies.numpy()
    classes = sorted(set(training.labels))
    labels, owners = (torch.from_numpy(each.places(classes)) for each in (photos, training))
    originals = training.signatures.float()
    for label in labels[labels >= 0].unique():
        for rows in (labels == label).nonzero()[:, 0].split(max(MAX_PAIRS // len(training), 1)):
            similarity = photos.signatures[rows].float() @ originals.T
            copies[rows] |= _has_original(similarity, owners == label)
    return copies.numpy()


def _has_original(similarity: Tensor, is_own: Tensor) -> Tensor:
    """[M]: whether each row of `similarity` [M,G] singles out a photo of its class, `is_own` [G].

    Photos from a fixed camera all match each other, and are no copies for that. So the best match
    must also beat the median of its class, and the best of any other class.
    """
    own = similarity[:, is_own]
    best, rival = own.amax(1), similarity.masked_fill(is_own, 0).amax(1)
    if own.shape[1] > 1:
        rival = torch.maximum(rival, own.median(1).values)
    return (best >= NEAR) & (TIMES_CLOSER * (1 - best) <= 1 - rival)
