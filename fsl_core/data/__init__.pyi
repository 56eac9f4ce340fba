"""The public names, which `from fsl_core.data import ...` gives."""

from .class_names import ClassNames as ClassNames, check_legible as check_legible
from .images import Images as Images
from .io.archives import (
    check_expansion as check_expansion,
    is_archive as is_archive,
    regional_names as regional_names,
    unpacked as unpacked,
)
from .io.cache import cached_index as cached_index
from .io.download import Download as Download
from .io.examples import read_examples as read_examples
from .io.file_errors import (
    DAMAGE as DAMAGE,
    impostor as impostor,
    reading as reading,
    unreadable as unreadable,
)
from .io.folders import (
    class_folders as class_folders,
    image_files as image_files,
    loose_images as loose_images,
    subfolders as subfolders,
    unwrapped as unwrapped,
)
from .io.formats import IMAGE_SUFFIXES as IMAGE_SUFFIXES, warn_of_pages as warn_of_pages
from .io.hub_files import is_hub_data as is_hub_data, unpack_hub_data as unpack_hub_data
from .io.hub_rows import SPLIT_NAMES as SPLIT_NAMES, keep_usable_splits as keep_usable_splits
from .io.opening import MOST_PIXELS as MOST_PIXELS
from .io.parallel import follow_parent as follow_parent
from .io.pixels import Pixels as Pixels
from .io.sources import Files as Files, ImageList as ImageList, file_stamp as file_stamp
from .quality.screening import drop_copies as drop_copies
from .split import (
    Indices as Indices,
    rank_in_class as rank_in_class,
    small_classes as small_classes,
)
