"""The labels of ILSVRC-2012's validation images, which come in a file of their own."""

import io
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path

from fsl_core import UserError, counted, warn
from fsl_core.data import reading, unreadable
from fsl_plugins.datasets.text import read_text

KAGGLE_LABELS, DEVKIT = "LOC_val_solution.csv", "ILSVRC2012_devkit_t12.tar.gz"
MAX_FOLDERS_UP = 5


def label_validation(stems: Sequence[str], seen: Sequence[str], origin: Path) -> dict[str, str]:
    """Label validation images by a file beside or above them, and check that none is missing.

    Args:
        stems: The images' names, without their suffix.
        seen: The WordNet ids of the classes whose images are needed.
        origin: The images' folder or shard.

    Returns:
        Each image's class by its stem. If there is no such file, none, with a warning.
    """
    if not (stems and (labels := _find_labels(origin))):
        warn(
            f"{origin} has no labelled images for some seen classes, so seen test images are held "
            f"out of training instead. {KAGGLE_LABELS} or {DEVKIT} beside it labels ImageNet's own."
        )
        return {}
    wanted = set(seen)
    if lost := {stem for stem, wnid in labels.items() if wnid in wanted} - set(stems):
        raise UserError(
            f"{origin} lacks {counted(len(lost), 'validation image')} of the seen classes, such "
            f"as {min(lost)}. Finish the download, or set dataset.extra_seen=false."
        )
    if unlabelled := set(stems) - set(labels):
        raise UserError(
            f"{counted(len(unlabelled), 'image')} in {origin}, such as {min(unlabelled)}, "
            f"can't be found in {KAGGLE_LABELS} or {DEVKIT}. Get that file again."
        )
    refuse_absent(sorted(wanted - set(labels.values())), origin, "validation")
    return labels


def refuse_absent(wnids: Sequence[str], origin: Path, kind: str) -> None:
    """Raise a `UserError` if there are `wnids`: classes of which `origin` has no images."""
    if wnids:
        raise UserError(
            f"{origin} has no {kind} images of {counted(len(wnids), 'class')} that the data set "
            f"needs, such as {wnids[0]}. Finish downloading or unpacking ImageNet."
        )


def _find_labels(images: Path) -> dict[str, str]:
    """Each validation image's class by its stem, from a file beside `images` or above them."""
    for folder in images.absolute().parents[:MAX_FOLDERS_UP]:
        if (path := folder / KAGGLE_LABELS).is_file():
            if not (rows := re.findall(r'^"?(\w+)"?,"?(n\d{8})', read_text(path), re.M)):
                raise unreadable(path, "it has no lines such as ILSVRC2012_val_00000001,n01751748")
            return dict(rows)
        if (path := folder / DEVKIT).is_file():
            return _devkit_labels(path)
    return {}


def _devkit_labels(path: Path) -> dict[str, str]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    def read(name: str) -> bytes:
        content = archive.extractfile(f"ILSVRC2012_devkit_t12/data/{name}")
        return content.read() if content else b""

    with reading(path, OSError, KeyError, ValueError, MatReadError), tarfile.open(path) as archive:
        synsets = loadmat(io.BytesIO(read("meta.mat")), squeeze_me=True)["synsets"]
        numbers = read("ILSVRC2012_validation_ground_truth.txt").split()
        wnids = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
        return {f"ILSVRC2012_val_{i:08}": wnids[int(n)] for i, n in enumerate(numbers, 1)}
