"""A user's labelled image files, and their features."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from torch import Tensor

from fsl_core.console import progress, warn
from fsl_core.data.dataset import small_classes
from fsl_core.data.folders import class_folders, loose_images
from fsl_core.data.split import Split
from fsl_core.errors import UserError, counted
from fsl_core.model.encoder import Encoder
from fsl_core.tensor_buffer import TensorBuffer

PathLike = str | os.PathLike[str]
Photos = PathLike | Mapping[str, Iterable[PathLike]]
"""A folder with a folder of images for each class, or image files by class name."""


def list_photos(photos: Photos) -> Split:
    """Every class has at least one image."""
    if isinstance(photos, Mapping):
        files = {str(name): [Path(path) for path in paths] for name, paths in photos.items()}
        origin: object = "the given classes"
    else:
        origin = folder = Path(photos)
        files = class_folders(folder)
        if files and (loose := len(loose_images(folder))):
            warn(f"left out {counted(loose, 'image')} that {folder} has outside class folders.")
    if not files:
        raise UserError(
            f"there are no classes in {origin}. Put each class's images in a folder of its name."
        )
    split = Split.of_files(files, origin)
    if problems := small_classes(split, 1, "add some, or remove the class."):
        raise UserError(*problems)
    return split


def embed(photos: Split, encoder: Encoder) -> Tensor:
    """Features [M,...] of what `list_photos` gave. Unreadable images are refused together."""
    features = TensorBuffer(len(photos))
    with progress("embedding images", len(photos)) as advance:
        for chunk in photos.source.decoded(encoder.method.backbone.preprocess):
            for pixels in np.array_split(chunk, -(-len(chunk) // encoder.batch_size)):
                features.append(encoder.encode(encoder.runtime.tensor(pixels)))
                advance(len(pixels))
    return features.tensor()
