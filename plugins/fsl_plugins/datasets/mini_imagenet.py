"""miniImageNet (Vinyals et al. 2016), in the split of Ravi and Larochelle 2017."""

from pydantic import NonNegativeInt

from fsl_core import Dataset, Splits
from fsl_plugins.datasets import layouts


class MiniImageNet(Dataset):
    """64 / 16 / 20 ImageNet classes, with 600 images each."""

    name, folder, from_imagenet = "mini_imagenet", "mini-imagenet", True

    class Options(Dataset.Options):
        holdout: tuple[NonNegativeInt, NonNegativeInt] | None = (50, 50)
        """Images of each seen class kept for validation and for testing."""

    def read(self) -> Splits:
        manifests = [self.root / f"{name}.csv" for name in layouts.SPLITS]
        if (self.root / "images").is_dir() and all(path.is_file() for path in manifests):
            train, val, test = (layouts.read_manifest(p, self.root / "images") for p in manifests)
            return Splits(train, val, test)
        if layouts.has_split_folders(self.root):
            return layouts.read_split_folders(self.root)
        raise layouts.missing(
            "miniImageNet",
            self.root,
            "images/ with {train,val,test}.csv, or as {train,val,test}/<class>/ folders",
            "It is cut from ImageNet (image-net.org), whose terms apply, so it can't be downloaded "
            "for you.",
        )
