"""tieredImageNet (Ren et al. 2018)."""

from pathlib import Path

from fsl_core import Split, Splits
from fsl_core.data import unreadable
from fsl_plugins.datasets.arrays import BgrNpz, PickledPngs, numbered_apart
from fsl_plugins.datasets.ilsvrc import Ilsvrc, Selection
from fsl_plugins.datasets.imagenet import ImageNetSubset
from fsl_plugins.datasets.layouts import SPLITS
from fsl_plugins.datasets.pickles import read_pickle
from fsl_plugins.datasets.shards import WNID
from fsl_plugins.datasets.text import read_text


class TieredImageNet(ImageNetSubset):
    """351 / 97 / 160 ImageNet classes, split by broader category."""

    name, folder, title = "tiered_imagenet", "tiered-imagenet", "tieredImageNet"
    published_size = 608, 779_165
    layouts_wanted = (
        "or as {train,val,test}_labels.pkl with MetaOptNet's {train,val,test}_images.npz or "
        "Ren's {train,val,test}_images_png.pkl. The download links of both are reported dead"
    )

    def read_own_layout(self, root: Path) -> Splits | None:
        if any(root.glob("*_images_png.pkl")) or any(root.glob("*_images.npz")):
            return numbered_apart(*(_packed(root, name) for name in SPLITS))
        return None

    def cut(self, listing: Path, ilsvrc: Ilsvrc) -> Selection:
        """Each line of the list has a class, then its category."""
        wnids = [found[0] for found in map(WNID.search, read_text(listing).splitlines()) if found]
        if not wnids:
            raise unreadable(listing, "it has no lines such as n01530575,n01524359")
        ilsvrc.require(wnids)
        return {wnid: range(len(ilsvrc.stems(wnid))) for wnid in wnids}


def _packed(root: Path, split: str) -> Split:
    """The PNG buffers come first: an .npz beside them may have been made in either order."""
    path, pngs = root / f"{split}_labels.pkl", root / f"{split}_images_png.pkl"
    content = read_pickle(path)
    labels = content.get("label_specific", content.get("labels"))
    if labels is None:
        raise unreadable(path, "it has neither `labels` nor `label_specific`")
    npz = root / f"{split}_images.npz"
    images = PickledPngs(pngs, len(labels)) if pngs.exists() else BgrNpz(npz)
    return images.labelled(labels, path)
