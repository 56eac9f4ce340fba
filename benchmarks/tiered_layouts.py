"""Runs castle_tiered on miniImageNet's images, packed in each of tieredImageNet's layouts.

    python benchmarks/tiered_layouts.py FOLDER [a.b=value ...]

The recipe is unchanged but for its steps and ways, and any overrides. Each task's figures must
equal those from miniImageNet's own reader. Runs on the same pixels share stages and features.
"""

import argparse
import io
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from fsl_core import Split, load_recipe, run

SHORT = ["stages.pretrain.steps=1", "stages.meta.steps=1", "evaluate.ways=5", "tracker=none"]
SIZES = {"train": (24, 104), "val": (5, 20), "test": (5, 20)}
"""Classes and images of each: about the fewest that the recipe's episodes and hold-out take."""

Files = dict[str, list[Path]]


def some_files(split: Split, classes: int, images: int) -> Files:
    rows = (split.rows[split.labels == label][:images] for label in range(classes))
    return {
        name: [Path(split.source.name(row)) for row in each]
        for name, each in zip(split.classes, rows, strict=False)
    }


def copy(files: Files, folder: Path) -> None:
    for name, paths in files.items():
        (folder / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder / name)


def pixels(files: Files) -> tuple[np.ndarray, list[int]]:
    """RGB [n,84,84,3], and labels."""
    images = [np.asarray(Image.open(p).convert("RGB")) for each in files.values() for p in each]
    return np.stack(images), [label for label, each in enumerate(files.values()) for _ in each]


def ravi(root: Path, split: str, files: Files) -> None:
    (root / "images").mkdir(exist_ok=True)
    lines = ["filename,label"]
    for name, paths in files.items():
        lines += [f"{Path(shutil.copy(path, root / 'images')).name},{name}" for path in paths]
    (root / f"{split}.csv").write_text("\n".join(lines))


def folders(root: Path, split: str, files: Files) -> None:
    copy(files, root / split)


def ren(root: Path, split: str, files: Files) -> None:
    (images, labels), buffers = pixels(files), []
    for image in images:
        Image.fromarray(image).save(png := io.BytesIO(), "PNG")
        buffers.append(np.frombuffer(png.getvalue(), np.uint8))
    (root / f"{split}_images_png.pkl").write_bytes(pickle.dumps(buffers, 2))
    (root / f"{split}_labels.pkl").write_bytes(pickle.dumps({"label_specific": labels}, 2))


def metaoptnet(root: Path, split: str, files: Files) -> None:
    images, labels = pixels(files)
    np.savez(root / f"{split}_images.npz", images=images[..., ::-1])
    (root / f"{split}_labels.pkl").write_bytes(pickle.dumps({"labels": labels}, 2))


def ilsvrc(root: Path, split: str, files: Files) -> None:
    copy(files, root / "train")
    (root / f"{split}.csv").write_text("\n".join(f"{name},n00000000" for name in files))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    given, expected, status = parser.parse_args(), None, 0
    splits = load_recipe("castle_mini").dataset.build().read().named()
    (stages := given.folder / "stages").mkdir(parents=True)
    for layout in (ravi, folders, ren, metaoptnet, ilsvrc):
        (root := given.folder / layout.__name__ / "data").mkdir(parents=True)
        for name, size in SIZES.items():
            layout(root, name, some_files(splits[name], *size))
        reader = "mini_imagenet" if layout is ravi else "tiered_imagenet"
        settings = [f"dataset={{name: {reader}, root: '{root}'}}", *SHORT, *given.overrides]
        results = run(
            "castle_tiered", settings, out=root.parent / "run", shared_stages=stages
        ).results
        expected = expected or results.values
        same = all(np.array_equal(results.values[key], expected[key]) for key in expected)
        figure = results.metrics["test/5w1s/u_to_u"]["mean"]
        print(
            f"{layout.__name__}: U→U {figure:.2f}, {'the same' if same else 'DIFFERENT'}",
            flush=True,
        )
        status |= not same
    return status


if __name__ == "__main__":
    sys.exit(main())
