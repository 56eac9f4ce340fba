"""What `fsl fit` and `fsl add` achieve on CIFAR-100, and how long they take.

    python benchmarks/add_classes.py accuracy
    python benchmarks/add_classes.py timing

Both read FSL_DATA/cifar-100/{train,test}/<class>/. Fifteen classes were used to design `fit`,
and are left out.
"""

import argparse
import contextlib
import io
import os
import shutil
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from fsl_core import Model
from fsl_core.classifier.effects import old_accuracy
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.cli import main
from fsl_core.components.registry import installed
from fsl_core.evaluation.fold import Labelled
from fsl_core.files import cache_folder, digest
from fsl_core.model.photos import embed_photos, list_photos

ROOT = Path(os.environ.get("FSL_DATA", "data"), "cifar-100")
DESIGN_CLASSES, OLD, NEW, IMAGES, TEST_IMAGES = 15, 60, 5, 50, 40
ADDITIONS, IN_A_ROW = 20, 5


def class_names() -> list[str]:
    names = sorted(path.name for path in (ROOT / "train").iterdir())
    return sorted(names[i] for i in np.random.default_rng(0).permutation(100)[DESIGN_CLASSES:])


def files(split: str, name: str, count: int, first: bool = False) -> list[Path]:
    """Files are named after the search word that found them, so the first are of one kind."""
    found = sorted((ROOT / split / name).iterdir())
    order = range(len(found)) if first else np.random.default_rng(0).permutation(len(found))
    return [found[index] for index in order[:count]]


def features(setup: Setup, split: str, count: int, first: bool) -> dict[str, torch.Tensor]:
    """[count,D] by class. Each image is embedded once, and kept in FSL_CACHE."""
    photos = list_photos({name: files(split, name, count, first) for name in class_names()})
    key = digest(split, count, first, setup.candidates[0].plain())
    path = cache_folder("benchmarks") / f"{key}.safetensors"
    if not path.exists():
        save_file({"features": embed_photos(photos, setup.encoder).features}, path)
    found = load_file(path)["features"].to(setup.runtime.device)
    return dict(zip(photos.classes, found.split(count), strict=True))


def tested(model: Model, test: dict[str, torch.Tensor]) -> dict[str, float]:
    """Percentages, on the test images of all the model's classes."""
    probabilities = model.classifier.probabilities(torch.cat([test[n] for n in model.classes]))
    confidence, answers = probabilities.cpu().max(1)
    labels = torch.arange(len(model.classes)).repeat_interleave(TEST_IMAGES)
    right, is_old = (answers == labels).float(), labels < OLD
    bins = (10 * confidence).long().clamp(max=9)
    gaps = torch.zeros(10).index_add(0, bins, confidence - right)
    found = {"old": 100 * float(right[is_old].mean())}
    if not is_old.all():
        found["new"] = 100 * float(right[~is_old].mean())
        found["harmonic mean"] = harmonic_mean([found["old"], found["new"]])
    return found | {"calibration error": 100 * float(gaps.abs().sum()) / len(labels)}


def one_draw(setup: Setup, train: dict, test: dict, seed: int) -> dict[str, dict[str, float]]:
    """Figures by setting, for one choice of the old classes."""
    random = np.random.default_rng(seed)
    names = random.permutation(list(train)).tolist()
    old, spare = names[:OLD], names[OLD:]
    data = Labelled(torch.cat([train[name] for name in old]), np.arange(OLD).repeat(IMAGES))
    fit, rows = fit_features(setup, data, old), defaultdict(list)
    before = tested(fit.model, test)
    rows["before adding"].append(before | {"fit's estimate": fit.accuracy})

    def add(model: Model, new: list[str], shots: int) -> Model:
        return model.add_features({n: train[n][random.permutation(IMAGES)[:shots]] for n in new})

    for forecast in fit.forecasts:
        for _ in range(ADDITIONS):
            model = add(fit.model, random.permutation(spare)[:NEW].tolist(), forecast.shots)
            found, told = tested(model, test), old_accuracy(fit.model, model)
            found["fit's estimate"] = forecast.harmonic_mean
            found["loss"] = before["old"] - found["old"]
            found["add's estimate"] = told.before - told.after
            rows[f"{NEW} classes of {forecast.shots}"].append(found)
    for _ in range(ADDITIONS // IN_A_ROW):
        model, groups = fit.model, random.permutation(spare).reshape(IN_A_ROW, NEW).tolist()
        for step, group in enumerate(groups, 1):
            model = add(model, group, 3)
            rows[f"addition {step} in a row"].append(tested(model, test))
    return {
        setting: {name: float(np.mean([row[name] for row in found])) for name in found[0]}
        for setting, found in rows.items()
    }


def accuracy(backbone: str, weights: Path | None, draws: int, first: bool) -> None:
    setup = Setup.of(backbone, weights=weights)
    train = features(setup, "train", IMAGES, first)
    test = features(setup, "test", TEST_IMAGES, first)
    found = [one_draw(setup, train, test, seed) for seed in range(draws)]
    print(f"Mean ± standard deviation over {draws} draws of the old classes")
    for setting, names in found[0].items():
        values = {name: [draw[setting][name] for draw in found] for name in names}
        cells = [f"{name} {np.mean(v):.1f} ± {np.std(v, ddof=1):.1f}" for name, v in values.items()]
        print(f"{setting}: {', '.join(cells)}")


def timing(backbone: str, weights: Path | None) -> None:
    """Commands run in this process, after the start-up: importing torch, timm and the plugins."""
    installed()
    print(f"start-up: {time.process_time():.1f} s of CPU; {torch.get_num_threads()} threads")
    names = class_names()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(copy_photos(folder, names)):
        given = ["--weights", str(weights)] if weights else []
        for arguments in (
            ["fit", "old", "--out", "model", "--backbone", backbone, *given],
            ["add", "model", "new", "--out", "larger"],
        ):
            wall, cpu, printed = time.monotonic(), time.process_time(), io.StringIO()
            with contextlib.redirect_stdout(printed):
                succeed(arguments)
            wall, cpu = time.monotonic() - wall, time.process_time() - cpu
            print(f"{printed.getvalue()}fsl {arguments[0]}: {wall:.1f} s, {cpu:.1f} s of CPU\n")


def copy_photos(folder: str, names: list[str]) -> str:
    for group, classes, count in (("old", names[:OLD], IMAGES), ("new", names[OLD:][:NEW], 3)):
        for name in classes:
            Path(folder, group, name).mkdir(parents=True)
            for file in files("train", name, count):
                shutil.copy(file, Path(folder, group, name))
    return folder


def succeed(arguments: list[str]) -> None:
    try:
        main(arguments)
    except SystemExit as exit:
        if exit.code:
            raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["accuracy", "timing"])
    parser.add_argument("--backbone", default="resnet18.a1_in1k")
    parser.add_argument("--weights", type=lambda path: Path(path).resolve())
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--first", action="store_true", help="images by name, not at random")
    options = parser.parse_args()
    if options.what == "accuracy":
        accuracy(options.backbone, options.weights, options.draws, options.first)
    else:
        timing(options.backbone, options.weights)
