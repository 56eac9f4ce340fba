"""The check that every run makes: what do the other splits share with the training data?"""

from collections.abc import Mapping

import numpy as np

from fsl_core.data.images import Images
from fsl_core.errors import counted


def leaks(data: Mapping[str, Images]) -> dict[str, dict[str, int]]:
    """For each split but `train`: how many of its classes and of its images are in `train` too.

    The `seen_` splits have the training classes by design, so theirs don't count.
    """
    found = {}
    for name, images in data.items():
        if name != "train" and (train := data.get("train")):
            shared = set() if name.startswith("seen_") else {*images.classes} & {*train.classes}
            duplicates = int(np.isin(images.hashes, train.hashes).sum())
            found[name] = {"shared_classes": len(shared), "duplicates": duplicates}
    return found


def shared_class_warnings(data: Mapping[str, Images]) -> list[str]:
    return [
        f"The train and {name} splits share {counted(shared, 'class name')}, so not all is unseen."
        for name, leak in leaks(data).items()
        if (shared := leak["shared_classes"])
    ]


def duplicate_warnings(data: Mapping[str, Images]) -> list[str]:
    counts = ", ".join(
        f"{counted(duplicates, 'image')} of {name}"
        for name, leak in leaks(data).items()
        if (duplicates := leak["duplicates"])
    )
    warning = f"The training data has exact duplicates of {counts}. `fsl data audit` lists them."
    return [warning] if counts else []
