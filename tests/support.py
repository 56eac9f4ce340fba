"""Helpers that several test files use."""

import zlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from fsl_core import Choice, ClassCounts, Preprocess
from fsl_core.components.registry import installed
from fsl_core.model.model import Architecture


class Result(NamedTuple):
    code: int
    out: str
    err: str


def class_images(name, count, side=16):
    """[count,side,side,3]: a pattern that belongs to `name`, under noise."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    pattern = random.uniform(0, 255, (4, 4, 3)).repeat(side // 4, 0).repeat(side // 4, 1)
    return (pattern + random.normal(0, 90, (count, side, side, 3))).clip(0, 255).astype(np.uint8)


def write_classes(root, counts, side=16):
    """A folder of PNG files for each class in {name: count}."""
    for name, count in counts.items():
        (root / name).mkdir(parents=True)
        for index, pixels in enumerate(class_images(name, count, side)):
            Image.fromarray(pixels).save(root / name / f"{index:03d}.png")
    return root


def list_builtin_methods():
    return [e.component.name for e in installed().entries("method") if e.provider == "fsl-core"]


def in_miniature(root):
    """Overrides that put a built-in recipe on the images in `root`, with a tiny backbone."""
    return [
        f"dataset={{name: image_folder, root: {root}}}",
        "backbone={name: conv4, width: 8}",
        "preprocess.size=20",
        "tracker=none",
        "precision=float32",
    ]


def choose(kind, name, **options):
    component = installed().find(kind, name)
    return Choice(component, component.Options(**options))


def build_method(name, seen=6, novel=0, dim=4, **options):
    """A method in float64 on a backbone with `dim` features, for tests on made-up features."""
    architecture = Architecture(
        backbone={"name": "conv4", "width": dim},
        method={"name": name, **options},
        preprocess=Preprocess(size=16),
    )
    return architecture.build(ClassCounts(seen, novel)).double().eval()
