"""Finding photos that were taken together, which would flatter each other in a validation."""

import numpy as np
import torch
from torch import Tensor

from fsl_core import ops
from fsl_core.data.quality.copies import components
from fsl_core.data.split import Indices
from fsl_core.evaluation.fold import members

CLEAR, LIKELY = 0.003, 0.1
"""How many such links a photo would have by chance. benchmarks/photos.py compares other values."""
LARGEST_SHARE = 2 / 3
MAX_COMPARED, FEWEST_IN_CLASS = 2000, 4


def find_bursts(
    features: Tensor, labels: Indices, copies: Indices, clear: float = CLEAR, likely: float = LIKELY
) -> Indices:
    """[M]: a number for each photo, shared by those of one burst, and by `copies` [M].

    Photos of a burst differ from their class's mean in the same way: by a shelf, a light or an
    angle. Photos of different classes show how alike such residuals are by chance. A photo with a
    clear link is in a burst, and only then do its likely links count.
    """
    targets, features = torch.from_numpy(labels), ops.unit(features.flatten(1).cpu().float())
    features = ops.unit(features - features.mean(0))
    means = ops.class_means(features, targets, int(labels.max()) + 1)
    residuals = ops.unit(features - means[targets])
    some = torch.from_numpy(np.random.default_rng(0).permutation(len(labels))[:MAX_COMPARED])
    apart = (targets[some, None] != targets[some]).triu()
    chance = np.sort((residuals[some] @ residuals[some].T)[apart].numpy())
    _, firsts, inverse = np.unique(copies, return_index=True, return_inverse=True)
    links = [np.stack([np.arange(len(labels)), firsts[inverse]], 1)]
    for own in members(labels):
        if len(own) >= FEWEST_IN_CLASS and len(chance):
            rarities = np.array([clear, likely]) / (len(own) - 1)
            limits = chance[np.minimum(((1 - rarities) * len(chance)).astype(int), len(chance) - 1)]
            alike = (residuals[own] @ residuals[own].T).fill_diagonal_(-1).numpy()
            links.append(own[_links(alike, *limits)])
    return components(len(labels), np.concatenate(links))


def _links(alike: np.ndarray, clear: float, likely: float) -> Indices:
    """[P,2]. Where a chain of them takes most of the class, it is broken at its weakest."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    in_burst = alike.max(1) > clear
    linked = (alike > likely) & (in_burst[:, None] | in_burst)
    tree = minimum_spanning_tree(np.where(linked, 2 - alike, 0)).tocoo()
    pairs = np.stack([tree.row, tree.col], 1)[np.argsort(tree.data)]
    largest = LARGEST_SHARE * len(alike)
    while len(pairs) and np.bincount(components(len(alike), pairs)).max() > largest:
        pairs = pairs[: -max(len(pairs) // 50, 1)]
    return np.asarray(pairs, np.int64)
