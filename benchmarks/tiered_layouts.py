"""Runs castle_tiered and castle_mini on miniImageNet's images, packed in each layout.

    python benchmarks/tiered_layouts.py FOLDER [a.b=value ...]
    python benchmarks/tiered_layouts.py FOLDER --memory 5000 20000

Only the recipes' steps, training shots and ways change, besides overrides. Each task's figures must
equal those from the first layout of its group. Runs on the same pixels share stages and features.
`--memory` instead gives the peak memory of preparing so many images from shards, on Linux.
"""

import argparse
import io
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet as pq
from scipy.io import savemat

from fsl_core import Split, load_recipe, run
from fsl_plugins.datasets.shards import imagenet_wnids

SHORT = ["stages.pretrain.steps=1", "stages.meta={steps: 1, sampler: {shots: 1}}"]
SHORT += ["evaluate.ways=5", "tracker=none"]
SIZES = {"train": (24, 104), "val": (5, 20), "test": (5, 20)}
"""Classes and images of each: about the fewest that the recipe's episodes and hold-out take."""
VALIDATION_IMAGES, SHARD_IMAGES, ROW_GROUP_IMAGES = 50, 1000, 100
PHOTO_BYTES = 110_000
"""About the mean size of ImageNet's files."""
PREPARE = """
import sys
from fsl_core.runs.preparation import prepare
prepare("castle_tiered", sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""

Files = dict[str, list[Path]]


class Photo(NamedTuple):
    """An image under the name that ILSVRC-2012 would give it."""

    wnid: str
    stem: str
    read: Callable[[], bytes]


def some_files(split: Split, classes: int, images: int, skip: int = 0) -> Files:
    rows = (split.rows[split.labels == label][skip : skip + images] for label in range(classes))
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


def class_folders(root: Path, train: list[Photo], val: list[Photo]) -> None:
    for split, photos in {"train": train, "val": val}.items():
        for photo in photos:
            write(root / split / photo.wnid / f"{photo.stem}.JPEG", photo.read())


def kaggle(root: Path, train: list[Photo], val: list[Photo]) -> None:
    class_folders(images := root / "ILSVRC/Data/CLS-LOC", train, [])
    for photo in val:
        write(images / "val" / f"{photo.stem}.JPEG", photo.read())
    lines = ["ImageId,PredictionString", *(f"{p.stem},{p.wnid} 1 1 83 83" for p in val)]
    write(root / "LOC_val_solution.csv", "\n".join(lines).encode())


def parquet(root: Path, train: list[Photo], val: list[Photo]) -> None:
    (root / "data").mkdir()
    for split, photos in {"train": train, "validation": val}.items():
        for number, shard in enumerate(shards := shuffled_shards(photos)):
            images = [{"bytes": p.read(), "path": f"{p.stem}_{p.wnid}.JPEG"} for p in shard]
            labels = [imagenet_wnids().index(photo.wnid) for photo in shard]
            path = root / "data" / f"{split}-{number:05}-of-{len(shards):05}.parquet"
            pq.write_table(pa.table({"image": images, "label": labels}), path, ROW_GROUP_IMAGES)


def webdataset(root: Path, train: list[Photo], val: list[Photo]) -> None:
    for split, photos, digits in (("train", train, 4), ("validation", val, 2)):
        for number, shard in enumerate(shuffled_shards(photos)):
            members = []
            for photo in shard:
                label = imagenet_wnids().index(photo.wnid)
                notes = json.dumps({"label": label, "filename": f"{photo.stem}.JPEG"})
                parts = {"cls": str(label).encode(), "jpg": photo.read(), "json": notes.encode()}
                members += [(f"{photo.stem}.{suffix}", part) for suffix, part in parts.items()]
            write(root / f"imagenet1k-{split}-{number:0{digits}}.tar", tar(members))


def official_tars(root: Path, train: list[Photo], val: list[Photo]) -> None:
    def images(photos: Iterable[Photo]) -> bytes:
        return tar((f"{photo.stem}.JPEG", photo.read()) for photo in photos)

    wnids = sorted({photo.wnid for photo in train}, reverse=True)
    classes = ((f"{w}.tar", images(p for p in train[::-1] if p.wnid == w)) for w in wnids)
    write(root / "ILSVRC2012_img_train.tar", tar(classes))
    if val:
        write(root / "ILSVRC2012_img_val.tar", images(val))
        synsets = np.array([*enumerate(wnids, 1)], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
        savemat(meta := io.BytesIO(), {"synsets": synsets})
        truth = "\n".join(str(wnids.index(photo.wnid) + 1) for photo in val).encode()
        data = {"meta.mat": meta.getvalue(), "ILSVRC2012_validation_ground_truth.txt": truth}
        members = ((f"ILSVRC2012_devkit_t12/data/{name}", part) for name, part in data.items())
        write(root / "ILSVRC2012_devkit_t12.tar.gz", tar(members, "w:gz"))


def shuffled_shards(photos: list[Photo]) -> list[list[Photo]]:
    photos = random.Random(0).sample(photos, len(photos))
    return [photos[start : start + SHARD_IMAGES] for start in range(0, len(photos), SHARD_IMAGES)]


def tar(members: Iterable[tuple[str, bytes]], mode: str = "w") -> bytes:
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in members:
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def as_ilsvrc(files: dict[str, Files], lists: Path) -> list[Photo]:
    """Name the images so that both data sets' lists, which are written too, keep their order."""
    photos = []
    for split, classes in files.items():
        mini = ["filename,label"]
        for wnid, paths in classes.items():
            for number, path in zip(sorted(range(1, len(paths) + 1), key=str), paths, strict=True):
                photos.append(Photo(wnid, f"{wnid}_{number}", path.read_bytes))
                mini.append(f"{wnid}{number:08}.jpg,{wnid}")
        tiered = [f"{wnid},n00000000" for wnid in classes]
        for name, lines in {"mini-imagenet": mini, "tiered-imagenet": tiered}.items():
            write(lists / "splits" / name / f"{split}.csv", "\n".join(lines).encode())
    return photos


def compare(folder: Path, splits: dict[str, Split], overrides: list[str]) -> bool:
    """Run every layout, and return whether all gave the figures of their group."""
    files = {name: some_files(splits[name], *size) for name, size in SIZES.items()}
    (stages := folder / "stages").mkdir(parents=True)
    expected: dict[tuple[str, str], dict[str, np.ndarray]] = {}

    def matches(group: str, recipe: str, root: Path, dataset: str) -> bool:
        settings = [f"dataset={{{dataset}}}", *SHORT, "preprocess.square=stretch", *overrides]
        out = root.with_name(f"{root.name}-{recipe}")
        results = run(recipe, settings, out=out, shared_stages=stages).results
        first = expected.setdefault((group, recipe), results.values)
        same = all(np.array_equal(results.values[key], first[key]) for key in first)
        figure = results.metrics["test/5w1s/u_to_u"]["mean"]
        verdict = "the same" if same else "DIFFERENT"
        print(f"{group}, {recipe}, {root.name}: U→U {figure:.2f}, {verdict}", flush=True)
        return same

    verdicts = []
    for layout in (ravi, folders, ren, metaoptnet):
        (root := folder / "prepared" / layout.__name__).mkdir(parents=True)
        for name in SIZES:
            layout(root, name, files[name])
        reader = "mini_imagenet" if layout is ravi else "tiered_imagenet"
        for recipe in ("castle_tiered", "castle_mini") if layout is ravi else ("castle_tiered",):
            verdicts.append(matches("held out", recipe, root, f"name: {reader}, root: '{root}'"))

    train = as_ilsvrc(files, lists := folder / "lists")
    extra = some_files(splits["train"], SIZES["train"][0], VALIDATION_IMAGES, SIZES["train"][1])
    labelled = [(wnid, path) for wnid, paths in extra.items() for path in paths]
    random.Random(0).shuffle(labelled)
    val = [Photo(w, f"ILSVRC2012_val_{n:08}", p.read_bytes) for n, (w, p) in enumerate(labelled, 1)]
    for form in (class_folders, kaggle, parquet, webdataset, official_tars):
        for group, seen in {"held out": [], "validation set": val}.items():
            (root := folder / group.replace(" ", "-") / form.__name__).mkdir(parents=True)
            form(root, train, seen)
            for name in ("tiered", "mini"):
                dataset = f"name: {name}_imagenet, root: '{lists}', ilsvrc: '{root}'"
                verdicts.append(matches(group, f"castle_{name}", root, dataset))
    return all(verdicts)


def measure_memory(folder: Path, splits: dict[str, Split], count: int) -> None:
    """Print the peak memory of preparing `count` images, each padded to ImageNet's mean size."""

    def padded(photo: Photo) -> bytes:
        return (content := photo.read()) + random.randbytes(PHOTO_BYTES - len(content))

    sizes = {"train": (40, count // 50), "val": (5, count // 50), "test": (5, count // 50)}
    files = {name: some_files(splits[name], *size) for name, size in sizes.items()}
    for form in (parquet, webdataset):
        photos = as_ilsvrc(files, root := folder / f"{form.__name__}-{count}")
        form(root, [photo._replace(read=partial(padded, photo)) for photo in photos], [])
        peak = subprocess.check_output(
            [
                sys.executable,
                "-c",
                PREPARE,
                f"dataset.root={root}",
                "dataset.holdout=[1,1]",
                *SHORT,
            ],
            env=os.environ | {"FSL_CACHE": str(root / "cache"), "FSL_WORKERS": "1"},
        )
        shards = f"{len(photos):,} images, {len(photos) * PHOTO_BYTES / 1e9:.2f} GB"
        print(f"{form.__name__}, {shards}: peak {int(peak) * 1024 / 1e9:.2f} GB", flush=True)
        shutil.rmtree(root)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--memory", type=int, nargs="+", default=[], metavar="IMAGES")
    given = parser.parse_args()
    splits = load_recipe("castle_mini").dataset.build().read().named()
    for count in given.memory:
        measure_memory(given.folder, splits, count)
    return 0 if given.memory or compare(given.folder, splits, given.overrides) else 1


if __name__ == "__main__":
    sys.exit(main())
