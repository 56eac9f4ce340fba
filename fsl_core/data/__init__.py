"""Images, from files to batches. These names are public, for data sets and evaluations."""

from fsl_core.console import progress
from fsl_core.data.class_names import ClassNames, check_legible
from fsl_core.data.dataset import small_classes
from fsl_core.data.images import Images
from fsl_core.data.io.archives import DAMAGE, check_expansion, is_archive, regional_names, unpacked
from fsl_core.data.io.cache import cached_index
from fsl_core.data.io.decode import MOST_PIXELS, Pixels
from fsl_core.data.io.download import Download
from fsl_core.data.io.file_errors import impostor, unreadable
from fsl_core.data.io.folders import (
    IMAGE_SUFFIXES,
    class_folders,
    image_files,
    loose_images,
    subfolders,
    unwrapped,
    warn_of_pages,
)
from fsl_core.data.io.sources import Files, file_stamp
from fsl_core.data.split import Indices, rank_in_class

__all__ = [
    "DAMAGE",
    "IMAGE_SUFFIXES",
    "MOST_PIXELS",
    "ClassNames",
    "Download",
    "Files",
    "Images",
    "Indices",
    "Pixels",
    "cached_index",
    "check_expansion",
    "check_legible",
    "class_folders",
    "file_stamp",
    "image_files",
    "impostor",
    "is_archive",
    "loose_images",
    "progress",
    "rank_in_class",
    "regional_names",
    "small_classes",
    "subfolders",
    "unpacked",
    "unreadable",
    "unwrapped",
    "warn_of_pages",
]
