"""tieredImageNet (Ren et al. 2018)."""

from pydantic import NonNegativeInt

from fsl_core import Dataset, Split, Splits, UserError
from fsl_plugins.datasets import layouts
from fsl_plugins.datasets.arrays import NpzImages
from fsl_plugins.datasets.pickles import read_pickle


class TieredImageNet(Dataset):
    """351 / 97 / 160 ImageNet classes, split by broader category."""

    name, folder, from_imagenet = "tiered_imagenet", "tiered-imagenet", True

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (50, 50)
        """Images of each seen class kept for validation and for testing."""

    def read(self) -> Splits:
        if layouts.has_split_folders(self.root):
            return layouts.read_split_folders(self.root)
        if (self.root / "train_images.npz").is_file():
            train, val, test = map(self._from_npz, layouts.SPLITS)
            return Splits(train, val, test)
        raise layouts.missing(
            "tieredImageNet",
            self.root,
            "{train,val,test}/<class>/ folders, or as {train,val,test}_images.npz with "
            "{train,val,test}_labels.pkl",
            "It is cut from ImageNet (image-net.org), whose terms apply, so it can't be downloaded "
            "for you; GitHub's kjunelee/MetaOptNet links to the npz files.",
        )

    def _from_npz(self, name: str) -> Split:
        images = NpzImages(self.root / f"{name}_images.npz", "images", bgr=True)
        path = self.root / f"{name}_labels.pkl"
        labels = read_pickle(path).get("labels", ())
        if len(labels) != len(images):
            raise UserError(f"{path} has {len(labels)} labels for {len(images)} images.")
        return Split.of(images, [int(label) for label in labels], images.path)
