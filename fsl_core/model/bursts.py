"""Finding photos that were taken together, which are worth less and would flatter each other."""

import numpy as np
from torch import Tensor

from fsl_core import ops
from fsl_core.data.quality.copies import components
from fsl_core.data.quality.duplicates import NEAR
from fsl_core.data.split import Indices
from fsl_core.model.gallery import Gallery

SAME_SCENE = 0.65
"""The least correlation between the signatures of two exposures of one scene."""
MAX_EXPOSURES = 10
"""A larger class whose photos all look alike has a look of its own, and isn't one scene."""
BURST_DISTANCE = 0.65
"""The mean distance between a burst's features, as a share of that within a class."""
TIGHT_CLASS, SURE_BURST, MAX_LONE_BURST = 0.8, 0.3, 5
"""Some classes are tight as a whole. So in one of over five photos, a burst's mean distance is also
under the first share of the class's own, unless it is under the second share of the limit."""
KNOWN_DISCOUNT = 0.3
"""By how much of itself that distance falls as the photos' groups and scenes are known."""
MAX_COMPARED, OTHERS = 300, 0.9


def find_scenes(photos: Gallery, labels: Indices) -> Indices:
    """Number the photos [M] by what is known: their given groups, their copies, and their edges."""
    given = np.flatnonzero(photos.groups.numpy())
    links = [link_equals(photos.hashes.numpy()), given[link_equals(photos.groups.numpy()[given])]]
    members = [own for own in _list_members(labels) if len(own) > 1]
    if photos.signatures.numel() and members and not _has_fixed_camera(photos.signatures, labels):
        alike = [_compare(photos.signatures[own].float()) for own in members]
        usual = _find_gap(np.concatenate([each[:: len(each) // 1000 + 1] for each in alike]))
        for own, each in zip(members, alike, strict=True):
            limit = max(usual, _find_gap(each)) if len(own) > MAX_EXPOSURES else usual
            limit = NEAR if photos.groups[own].all() else limit  # its user knows best
            links.append(own[_link_near(1 - each, 1 - limit, "single")])
    return components(len(labels), np.concatenate(links))


def find_bursts(photos: Gallery, labels: Indices) -> Indices:
    """Number the photos [M] so that those of a group, a scene or a burst share a number.

    A burst is guessed from features that are far closer than is usual within a class. The more
    photos have a known group or scene, the closer they must be.
    """
    scenes, links, distances = find_scenes(photos, labels), [], []
    is_known = (np.bincount(scenes)[scenes] > 1) | (photos.groups.numpy() != 0)
    members = [own for own in _list_members(labels) if len(set(scenes[own])) > 1]
    if is_known.all() or not members:
        return scenes
    for own in members:
        first, second = np.triu_indices(len(own), 1)
        apart = 1 - _compare(ops.unit(photos.features[own].flatten(1).cpu().float()))
        distances.append(np.ma.masked_array(apart, scenes[own][first] == scenes[own][second]))
    usual = np.average([each.mean() for each in distances], weights=list(map(len, members)))
    limit = BURST_DISTANCE * usual * (1 - KNOWN_DISCOUNT * is_known.mean())
    for own, each in zip(members, distances, strict=True):
        own_limit = np.clip(TIGHT_CLASS * each.mean(), SURE_BURST * limit, limit)
        own_limit = own_limit if len(own) > MAX_LONE_BURST else limit
        links.append(own[_link_near(each.filled(0), own_limit, "average")])
    return components(len(labels), np.concatenate([link_equals(scenes), *links]))


def _list_members(labels: Indices) -> list[Indices]:
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _compare(vectors: Tensor) -> np.ndarray:
    """[n,D] → the products of all pairs, in the order of SciPy's condensed distances."""
    return (vectors @ vectors.T).numpy()[np.triu_indices(len(vectors), 1)]


def _has_fixed_camera(signatures: Tensor, labels: Indices) -> bool:
    """Whether even photos of different classes mostly have the same edges."""
    some = np.arange(len(labels))[:: len(labels) // MAX_COMPARED + 1]
    first, second = np.triu_indices(len(some), 1)
    alike = _compare(signatures[some].float())[labels[some][first] != labels[some][second]]
    return bool(len(alike) and np.median(alike) > SAME_SCENE)


def _find_gap(correlations: np.ndarray) -> float:
    """Find the correlation above which a pair is of one scene: twice as close as most others.

    Drawings and product shots are alike by degrees, and so push it up to that of copies.
    """
    limit = SAME_SCENE
    for _ in range(3):
        others = correlations[correlations < limit]
        limit = max(limit, (1 + float(np.quantile(others, OTHERS))) / 2) if len(others) else NEAR
    return min(limit, NEAR)


def _link_near(distances: np.ndarray, limit: float, linkage: str) -> Indices:
    """Cluster items by their condensed distances, and return links [n,2] within each cluster."""
    from scipy.cluster import hierarchy

    tree = hierarchy.linkage(distances.clip(0), linkage)
    return link_equals(hierarchy.fcluster(tree, limit, "distance"))


def link_equals(values: np.ndarray) -> Indices:
    """[n,2]: each item, and the first that has its value."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(values)), firsts[inverse]], 1)
