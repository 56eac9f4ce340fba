"""What names do for `fit`, on real photos.

    python benchmarks/names.py blend [--split val]   names, photos and both, on SigLIP
    python benchmarks/names.py backbones             `--backbone auto`, beside each backbone

`blend` has the images of recipes/base/names.yaml, and shares their features with the sweep `names`.
`backbones` has those of photo_sets.py. Figures are mean recalls over classes, in percent.
"""

import argparse
import logging
import string
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from photo_sets import DINO, ROOT, SETS

from fsl_core import assess, fit, load_recipe
from fsl_core.allocator import keep_freed_memory
from fsl_core.classifier.fit_features import make_model
from fsl_core.classifier.setup import Setup
from fsl_core.data.quality.duplicates import signatures
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.backbone import TEXT_BACKBONE
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.gallery import Gallery
from fsl_core.runs.context import decoded_run
from fsl_core.runs.plan import Plan

RANDOM = np.random.default_rng(1)
SKUS = [f"sku{number}" for number in RANDOM.choice(np.arange(1000, 10_000), 40, replace=False)]
LETTERS = ["".join(RANDOM.choice(list(string.ascii_lowercase), 6)) for _ in range(40)]
CASES = [(40, 2), (5, 2), (40, 1), (40, 5)]
"""Classes, and photos of each."""


def load_galleries(name: str, split: str, setup: Setup) -> list[Gallery]:
    """Embed the training photos and the tested ones, in bfloat16 where the hardware has it."""
    run = decoded_run(Plan(load_recipe("base/names", [f"dataset.root={ROOT / name}"])))
    encoder, galleries = Encoder(setup.encoder.method, run.runtime, cache=True), []
    for images in (run.data["test_shots"], run.data[split]):
        labels = (images.classes[label] for label in images.labels)
        gallery = Gallery.of_rows(encoder.features(images), labels)
        pieces = np.array_split(np.arange(len(images)), len(images) // 64 + 1)
        looks = torch.cat([signatures(images.read(each)) for each in pieces])
        galleries.append(replace(gallery, signatures=looks))
    return galleries


def measure_draw(setup: Setup, pool: Gallery, tested: Gallery, ways: int, shots: int, seed: int):
    """Fit one draw of classes and photos in each way, and return the recalls by the way's name."""
    random, labels = np.random.default_rng(seed), np.array(pool.labels)
    classes = random.permutation(sorted(set(tested.labels)))[:ways].tolist()
    rows = [random.permutation(np.flatnonzero(labels == name))[:shots] for name in classes]
    asked = tested.without(set(tested.labels) - set(classes))
    truth = asked.places(classes)

    def measure(names: list[str], photographed: int, reads: bool = True) -> float:
        """The classes go by `names`, and only the first so many have their photos."""
        photos = Gallery()
        if photographed:
            photos = pool.take(np.concatenate(rows[:photographed]))
            photos = replace(photos, labels=tuple(names[c] for c in photos.places(classes)))
        given = dict.fromkeys(names[photographed:], "") if reads else None
        model = fit_gallery(make_model(setup.backbone, setup.runtime, photos, given))
        answers = model.classifier.probabilities(asked.features).argmax(1).numpy()
        right = np.array(model.classes)[answers] == np.array(names)[truth]
        return 100 * np.average(right, weights=1 / np.bincount(truth)[truth])

    third = round(ways / 3)
    return {
        "Names": measure(classes, 0),
        "Photos": measure(classes, ways, reads=False),
        "Both": measure(classes, ways),
        "`sku7013`": measure(SKUS[:ways], ways),
        "Random letters": measure(LETTERS[:ways], ways),
        "Half by name alone": measure(classes, ways // 2),
        "Thirds": measure(SKUS[:third] + classes[third:], ways - third),
    }


def compare_blend(split: str, draws: int) -> None:
    setup = Setup.of(TEXT_BACKBONE)
    for name in ("grocery", "cifar-100"):
        pool, tested = load_galleries(name, split, setup)
        for ways, shots in CASES:
            found = defaultdict(list)
            for seed in range(draws * (1 if ways > 5 else 4) if shots == 2 else draws // 3):
                for way, recall in measure_draw(setup, pool, tested, ways, shots, seed).items():
                    found[way].append(recall)
            means = {way: np.mean(each) for way, each in found.items()}
            gain = np.subtract(found["Both"], found[max(("Names", "Photos"), key=means.get)])
            cells = [f"{each:.1f}" for each in means.values()]
            cells.insert(3, f"{gain.mean():+z.1f} ± {gain.std(ddof=1) / len(gain) ** 0.5:.1f}")
            print(f"| {name}, {ways} × {shots} | {' | '.join(cells)} |", flush=True)


def compare_backbones(split: str, draws: int) -> None:
    """One draw of up to 8 classes, with 4 training photos and 8 tested ones of each."""
    for name in ("steel", "grocery"):
        classes = list(SETS[name]())
        classes = [classes[c] for c in np.random.default_rng(0).permutation(len(classes))[:8]]
        photos = {label: parts[0][:4] for label, parts in classes}
        tested = {label: parts[2 if split == "test" else 1][:8] for label, parts in classes}
        chosen, cells = fit(photos, backbone="auto"), []
        for backbone in (DINO, TEXT_BACKBONE):
            recall = assess(fit(photos, backbone=backbone).model, tested).mean_recall
            cells.append(f"{chosen.backbones[backbone]:.1f} / {recall:.1f}")
        print(f"| {name} | {' | '.join(cells)} | {chosen.model.architecture.backbone.name} |")


if __name__ == "__main__":
    commands = {"blend": compare_blend, "backbones": compare_backbones}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=commands)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--draws", type=int, default=10)
    given = parser.parse_args()
    keep_freed_memory()
    logging.getLogger("fsl_core").setLevel(logging.ERROR)
    commands[given.what](given.split, given.draws)
