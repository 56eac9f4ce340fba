"""What `dataset` meant in the runs of fsl 0.1.

Where a data set now lists or splits its images differently, a stored run names a frozen one: a
subclass of today's that undoes the difference. Only `upgrade` gives out those names.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from fsl_core.data.dataset import Splits
from fsl_core.data.images import Images
from fsl_core.data.quality.screening import Screening
from fsl_core.errors import counted
from fsl_core.migrations.listing import freeze_reader

IMPLIED: dict[str, dict[str, Any]] = {
    "image_folder": {
        "base_classes": None,
        "val_classes": 0,
        "path_column": None,
        "label_column": None,
        "images": None,
        "rules": 1,
    },
    "in_memory": {"resplit": False, "find_copies": False},
    "mini_imagenet": {"auxiliary": True, "flat_val": False},
    "tiered_imagenet": {"flat_val": False},
}
"""By the data set's name, the value of each option that such a run's recipe leaves out."""

FROZEN = {f"{name}_v1": name for name in ("image_folder", "cifar_fs", "fc100", "fscil_cifar100")}
"""By the name of each frozen data set, the name that users know it by."""


def upgrade(section: dict[str, Any]) -> dict[str, Any]:
    """Return today's form of a `dataset` section that fsl 0.1 stored."""
    name = section["name"]
    renamed = next((each for each, known in FROZEN.items() if known == name), name)
    kind = "in_memory" if name.startswith("in_memory_") else name
    return IMPLIED.get(kind, {}) | section | {"name": renamed}


def frozen(name: str, find: Callable[[str, str], type]) -> type | None:
    """Return the frozen data set of a name, or None. `find("dataset", name)` gives today's."""
    if name not in FROZEN:
        return None
    freeze = _freeze_image_folder if FROZEN[name] == "image_folder" else _freeze_cifar
    return freeze(find("dataset", FROZEN[name]), name)


@cache
def _freeze_cifar(today: Any, frozen_name: str) -> type:
    class Cifar(today):  # type: ignore[misc]
        """CIFAR-100, whose held-out images are each seen class's last by file name.

        In a copy that is folders, its sessions' shots are drawn.
        """

        name, folder, revision = frozen_name, today.folder, 1

        def find_shots_by_name(self, train: Any) -> None:
            return None

        def choose_seen_images(self, splits: Any) -> Any:
            return splits

    return Cifar


@cache
def _freeze_image_folder(today: Any, frozen_name: str) -> type:
    class ImageFolder(today):  # type: ignore[misc]
        """A user's own images, with copies and training classes left in the figures."""

        name, reads_any_path = frozen_name, False

        class Options(today.Options):  # type: ignore[misc]
            rules: Literal[1, 2] = 2
            """1 lists files as cc7bddd did, and may part copies. 2 lists them as 490db7b did."""

        @property
        def reader(self) -> Any:
            return freeze_reader(today.reader, self.options.rules)

        def read(self) -> Any:
            return replace(super().read(), screen=_keep_copies if self.options.rules > 1 else None)

        def order_classes(self, classes: tuple[str, ...]) -> list[str]:
            return list(classes)

        def counts_splits_apart(self) -> bool:
            return True

        def separate_classes(self, given: Any, parts: Any) -> Any:
            if set(given.test.classes) <= set(given.train.classes):
                return replace(given, caveats=("Every test class is a training class.",))
            return given

    return ImageFolder


def _keep_copies(splits: Splits, data: Mapping[str, Images]) -> Splits:
    """Hold a picture's copies out together, but leave them all in the figures."""
    screening = Screening(splits, data)
    splits, stuck = screening.regroup(screening.report_blanks(splits))
    if not stuck:
        return splits
    return splits.with_caveat(
        f"In {counted(stuck, 'seen class')} too few pictures differ to keep copies of "
        "training images out of those held out, so seen-class figures are too high."
    )
