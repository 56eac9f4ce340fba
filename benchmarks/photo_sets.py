"""Four sets of real photos, each with a fixed training, validation and test part.

FSL_DATA has grocery/{train,val,test}/<class>/, cifar-100/{train,test}/<class>/,
steel/<class>_<n>.jpg (NEU-DET's IMAGES) and tiles/MT_<class>/Imgs/*.jpg.
Features are computed once, in bfloat16 where the hardware has it, and kept in FSL_CACHE.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from fsl_core.classifier.setup import Setup
from fsl_core.features.encoder import Encoder
from fsl_core.files import cache_folder
from fsl_core.model.gallery import TENSORS, Gallery
from fsl_core.model.photos import embed_photos, list_photos
from fsl_core.model.training_copies import find_training_copies
from fsl_core.weights import read_weights, save_weights

ROOT = Path(os.environ.get("FSL_DATA", "data"))
DINO, RESNET = "facebook/dinov2-small", "resnet18.a1_in1k"
PARTS = ("train", "val", "test")
MAX_TILES, MAX_GAP = 40, 400
"""Tiles of a class, and the gap between the frame numbers of one tile's exposures."""


def shuffled(items, seed=0):
    items = list(items)
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]


def files(folder):
    return sorted(folder.glob("*.*"))


def grocery():
    """Validation has the official part, which lacks 21 classes, and the first third of test/."""
    root = ROOT / "grocery"
    for folder in sorted((root / "train").iterdir()):
        later = files(root / "test" / folder.name)
        third = len(later) // 3
        val = files(root / "val" / folder.name) + shuffled(later[:third])[:8]
        yield folder.name, (shuffled(files(folder))[:20], val, shuffled(later[third:])[:14])


def cifar():
    root = ROOT / "cifar-100"
    for folder in sorted(shuffled(sorted((root / "train").iterdir()))[:60]):
        own, test = shuffled(files(folder)), shuffled(files(root / "test" / folder.name))
        yield folder.name, (own[:20], own[20:30], test[:15])


def steel():
    paths = sorted((ROOT / "steel").glob("*.jpg"))
    for name in sorted({path.stem.rpartition("_")[0] for path in paths}):
        own = shuffled(path for path in paths if path.stem.rpartition("_")[0] == name)
        yield name, (own[:60], own[60:120], own[120:200])


def group_by_tile(folder):
    numbered = sorted((int(path.stem.split("_")[-1]), path) for path in folder.glob("Imgs/*.jpg"))
    found, last = [], None
    for number, path in numbered:
        if last is None or number - last > MAX_GAP:
            found.append([])
        found[-1].append(path)
        last = number
    return found


def tiles():
    """Tiles are dealt in turn, so that a tile's exposures are all in one part."""
    turns = ("train", "test", "val", "train", "test", "train", "val")
    for folder in sorted((ROOT / "tiles").glob("MT_*")):
        dealt = {part: [] for part in PARTS}
        for place, tile in enumerate(shuffled(group_by_tile(folder))[:MAX_TILES]):
            dealt[turns[place % len(turns)]] += tile
        yield folder.name, tuple(dealt.values())


SETS = {"steel": steel, "tiles": tiles, "grocery": grocery, "cifar-100": cifar}


@dataclass(frozen=True)
class Part:
    """The photos of one part of a set. A photo's group is its tile, or else the photo itself."""

    features: torch.Tensor
    labels: np.ndarray
    paths: np.ndarray
    groups: np.ndarray

    def take(self, rows):
        return Part(self.features[rows], self.labels[rows], self.paths[rows], self.groups[rows])


@cache
def embed_part(name: str, part: str, backbone: str) -> Gallery:
    photos = list_photos({label: own[PARTS.index(part)] for label, own in SETS[name]()})
    path = cache_folder("benchmarks") / f"{Path(backbone).name}-{name}-{part}.safetensors"
    if not path.exists():
        own = Setup.of(backbone)
        found = embed_photos(photos, Encoder(own.encoder.method, own.runtime))
        save_weights(path, {each: getattr(found, each).cpu() for each in TENSORS[:3]})
    paths = tuple(map(photos.source.name, range(len(photos))))
    labels = tuple(photos.classes[label] for label in photos.labels)
    return Gallery(labels=labels, names=paths, **read_weights(path))


@cache
def load_part(name: str, part: str, backbone: str = DINO) -> Part:
    photos = embed_part(name, part, backbone)
    paths = groups = photos.names
    if name == "tiles":
        every = [tile for each in (ROOT / name).glob("MT_*") for tile in group_by_tile(each)]
        first = {str(path): str(tile[0]) for tile in every for path in tile}
        groups = [first[each] for each in paths]
    return Part(photos.features, np.array(photos.labels), np.array(paths), np.array(groups))


@cache
def load_gallery(name: str, part: str, backbone: str = DINO) -> Gallery:
    """Each tile is a group. One that was photographed twice counts for training alone."""
    photos = embed_part(name, part, backbone)
    if name != "tiles":
        return photos
    photos = photos.with_groups(load_part(name, part, backbone).groups)
    if part == "train":
        return photos
    copies = find_training_copies(photos, embed_part(name, "train", backbone))
    return photos.where(~torch.isin(photos.groups, photos.groups[copies]))
