"""miniImageNet (Vinyals et al. 2016), in the split of Ravi and Larochelle 2017."""

import re
from pathlib import Path

import numpy as np

from fsl_core import Split, Splits, UserError, warn
from fsl_core.data import unreadable
from fsl_plugins.datasets.arrays import PickledArray
from fsl_plugins.datasets.finder import Finder
from fsl_plugins.datasets.ilsvrc import Ilsvrc, Selection
from fsl_plugins.datasets.imagenet import ImageNetSubset
from fsl_plugins.datasets.joined import join
from fsl_plugins.datasets.layouts import assemble, pooled
from fsl_plugins.datasets.manifest import read_manifest
from fsl_plugins.datasets.pickles import read_pickle, text
from fsl_plugins.datasets.text import read_text

GIDARIS = "miniImageNet_category_split_{}.pickle"
REN = "mini-imagenet-cache-{}.pkl"
RAVI_NAME = re.compile(r"(n\d{8})(\d{8})\.jpg")
"""The class, and the image's place in it, counted from 1."""
AUXILIARY_CAVEAT = (
    "CASTLE's auxiliary seen-class images probably overlap the training images, which inflates "
    "seen accuracy. dataset.auxiliary=false holds images out of training instead."
)


class MiniImageNet(ImageNetSubset):
    """64 / 16 / 20 ImageNet classes, with 600 images each."""

    name, folder, title = "mini_imagenet", "mini-imagenet", "miniImageNet"
    published_size = 100, 60_000
    layouts_wanted = (
        f"as images/ with {{train,val,test}}.csv, as {GIDARIS.format('*')}, or as {REN.format('*')}"
    )

    class Options(ImageNetSubset.Options):
        auxiliary: bool = False
        """Take seen-class images from CASTLE's `aux_*.csv`. They probably overlap with training."""
        train_on_val: bool = False
        """Make the validation classes seen ones: the 80 base and 20 novel of GCR's Table 3."""

    options: Options

    def read(self) -> Splits:
        splits = super().read()
        if self.options.auxiliary and AUXILIARY_CAVEAT not in splits.caveats:
            warn(
                "dataset.auxiliary is true, but CASTLE's auxiliary images aren't used. They need "
                f"aux_val.csv or aux_test.csv beside images/ in {self.root}, and "
                "dataset.extra_seen=true."
            )
        if not self.options.train_on_val:
            return splits
        if splits.val is None:
            raise UserError(f"dataset.train_on_val needs validation classes: {self.root} has none.")
        # Extra images are of the usual seen classes alone, so all classes hold some out instead.
        caveats = tuple(each for each in splits.caveats if each != AUXILIARY_CAVEAT)
        return Splits(join(splits.train, splits.val), None, splits.test, caveats=caveats)

    def read_own_layout(self, root: Path) -> Splits | None:
        if any(root.glob(GIDARIS.format("*"))):
            return self._gidaris(root)
        if (root / "images").is_dir():
            return self._ravi(root)
        if any(root.glob(REN.format("*"))):
            val = "validation" if (root / REN.format("validation")).exists() else "val"
            train, val_split, test = (_ren(root / REN.format(n)) for n in ("train", val, "test"))
            return Splits(train, val_split, test)
        return None

    def cut(self, listing: Path, ilsvrc: Ilsvrc) -> Selection:
        places: dict[str, list[int]] = {}
        for name, place in RAVI_NAME.findall(read_text(listing)):
            places.setdefault(name, []).append(int(place))
        if not places:
            raise unreadable(listing, "it has no names such as n0153282900000005.jpg")
        ilsvrc.require(list(places))
        selection = {}
        for name, wanted in places.items():
            if not all(stems := ilsvrc.stems(name)):
                raise UserError(
                    f"the images in {ilsvrc.origin} lack their file names, by which miniImageNet "
                    "is chosen. Use a copy of ImageNet that has them."
                )
            if len(stems) < max(wanted):
                raise UserError(
                    f"{ilsvrc.origin} has {len(stems)} images of {name}, and {listing} asks for "
                    f"number {max(wanted)}. Finish downloading or unpacking ImageNet."
                )
            # Shorter names first, so that n01532829_9.JPEG comes before n01532829_10.JPEG.
            order = np.argsort([len(stem) for stem in stems], kind="stable")
            selection[name] = [int(order[place - 1]) for place in wanted]
        return selection

    def _ravi(self, root: Path) -> Splits:
        manifests = self.listings(root)
        if self.options.auxiliary and self.options.extra_seen:
            auxiliary = {f"seen_{name}": root / f"aux_{name}.csv" for name in ("val", "test")}
            manifests |= {name: path for name, path in auxiliary.items() if path.exists()}
        folders, parts = (root / "images", root / "aux_images"), {}
        for name, path in manifests.items():
            files = pooled(read_manifest(path, Finder(path, folders)).values())
            parts[name] = Split.of_files(files, path)
        splits = assemble(parts)
        has_extra = splits.seen_val or splits.seen_test
        return splits.with_caveat(AUXILIARY_CAVEAT) if has_extra else splits

    def _gidaris(self, root: Path) -> Splits:
        train, names = _gidaris(root / GIDARIS.format("train_phase_train"), {})
        parts = {"train": train}
        for name in ("val", "test"):
            parts[name] = _gidaris(root / GIDARIS.format(name), {})[0]
            extra = root / GIDARIS.format(f"train_phase_{name}")
            if self.options.extra_seen and extra.exists():
                parts[f"seen_{name}"] = _gidaris(extra, names)[0]
        return assemble(parts)


def _gidaris(path: Path, names: dict[int, str]) -> tuple[Split, dict[int, str]]:
    """The split, and the names of its class numbers. Without `names`, the file's own are used."""
    content = read_pickle(path, "data", "labels")
    numbers = np.ravel(content["labels"]).tolist()
    if not names:
        given = {number: text(name) for name, number in content.get("catname2label", {}).items()}
        names = {number: given.get(number, f"{number:02}") for number in set(numbers)}
    labels = [names.get(number, str(number)) for number in numbers]
    return PickledArray(path, content, "data").labelled(labels, path), names


def _ren(path: Path) -> Split:
    content = read_pickle(path, "image_data", "class_dict")
    images = PickledArray(path, content, "image_data")
    names = {int(row): text(name) for name, rows in content["class_dict"].items() for row in rows}
    if sorted(names) != list(range(len(images))):
        raise unreadable(path, f"its class_dict doesn't list each of its {len(images)} images")
    return images.labelled([names[row] for row in range(len(images))], path)
