"""A data set of the Hugging Face Hub, by its name."""

import os
import re
from pathlib import Path
from typing import Self

from fsl_core import FilePath, UserError
from fsl_core.data import is_archive, is_hub_data
from fsl_plugins.datasets.image_folder import ImageFolder
from fsl_plugins.datasets.manifest import Parts
from fsl_plugins.datasets.reader import LIST_SUFFIXES

PREFIX = re.compile(r"^hf:/*(datasets/)?")
REPOSITORY = re.compile(r"\w[\w.-]{,95}/\w[\w.-]{,95}(:[\w.-]+)?(@[\w./-]+)?", re.ASCII)


class HubData(ImageFolder):
    """A Hugging Face data set: give its name, such as `owner/name`, or its folder, as the name."""

    name, reads_any_path = "hugging_face", False

    class Options(ImageFolder.Options):
        root: FilePath | None = None  # type: ignore[assignment]
        """A local copy: Parquet files, or what `save_to_disk` wrote."""

    options: Options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        if os.path.exists(path := Path(os.path.expanduser(name))):  # noqa: PTH110, PTH111, as they never raise

            class Local(HubData.Options):
                root: FilePath | None = path.absolute()

            return type(cls.__name__, (cls,), {"Options": Local}) if is_hub_data(path) else None
        if not (PREFIX.match(name) or _is_repository(name)):
            return None
        return type(cls.__name__, (cls,), {"name": name})

    @property
    def root(self) -> Path:
        return self.options.root or Path(PREFIX.sub("", self.name))

    def _parts(self) -> Parts:
        if self.options.root:
            return super()._parts()
        if self.name == HubData.name:
            raise UserError("name the data set itself, as in dataset.name=owner/name.")
        return self._reader.read_hub_data(PREFIX.sub("", self.name))


def _is_repository(name: str) -> bool:
    """Whether `name` is more likely one on the Hub than a mistaken path."""
    if not REPOSITORY.fullmatch(name):
        return False
    path = Path(name)
    is_file = path.suffix.lower() in LIST_SUFFIXES or is_archive(path)
    return not (is_file or Path(path.parts[0]).exists())
