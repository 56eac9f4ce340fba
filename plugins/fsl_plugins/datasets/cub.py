"""The layout of CUB-200-2011 (Wah et al. 2011): class folders, and numbered lists beside them."""

from pathlib import Path

from fsl_core.data import unreadable
from fsl_plugins.datasets.manifest import ClassFiles
from fsl_plugins.datasets.text import read_text

LISTS = ("images.txt", "train_test_split.txt")


def cub_folder(root: Path) -> Path | None:
    """`root`, or the folder that the archive makes in it, if it has the lists."""
    folders = (root, root / "CUB_200_2011")
    return next((each for each in folders if all((each / n).is_file() for n in LISTS)), None)


def read_cub(folder: Path) -> dict[str, ClassFiles]:
    """The files of each class, for `train` and then `test`."""
    names, is_training = (_numbered(folder / name) for name in LISTS)
    if names.keys() != is_training.keys():
        raise unreadable(folder / LISTS[1], f"it doesn't number the same images as {LISTS[0]}")
    splits: dict[str, ClassFiles] = {"train": {}, "test": {}}
    for number, name in names.items():
        files = splits["train" if is_training[number] == "1" else "test"]
        files.setdefault(name.partition("/")[0], []).append(folder / "images" / name)
    return splits


def _numbered(path: Path) -> dict[str, str]:
    lines = (line.strip().partition(" ") for line in read_text(path).splitlines())
    return {number: value for number, _, value in lines if number}
