"""What `fit`, `add`, `predict` and `suspects` achieve on shop photos and on CIFAR-100.

    python benchmarks/photos.py backbones   on validation photos: chose the default backbone
    python benchmarks/photos.py bursts      on validation photos: chose what counts as a burst
    python benchmarks/photos.py familiarity on validation photos: chose the second score's part
    python benchmarks/photos.py accuracy [--split val]

They read FSL_DATA/grocery/{train,val,test}/<class>/ and FSL_DATA/cifar-100/{train,test}/<class>/.
A class has 15 random training photos. CIFAR-100 gives 50 classes, and 12 more training images of
each are its validation photos. Features are kept in FSL_CACHE.
"""

import argparse
import os
import time
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from fsl_core import ClassCounts, Model, suspects
from fsl_core.classifier.bursts import find_bursts
from fsl_core.classifier.cross_validation import CrossValidation, make_fitter
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.evaluation.fold import Labelled, seen_scores
from fsl_core.features.encoder import Encoder
from fsl_core.files import cache_folder
from fsl_core.model.calibration import evidence, low_runner_up
from fsl_core.model.photos import embed_photos, list_photos
from fsl_core.weights import read_weights, save_weights

ROOT = Path(os.environ.get("FSL_DATA", "data"))
DINO, RESNET = "facebook/dinov2-small", "resnet18.a1_in1k"
PHOTOS, ADDED, SHOTS, FLIPPED = 15, 10, 3, 0.05
OLD = {"grocery": 50, "cifar-100": 40}
PARTS = {
    "grocery": {"train": ("train", 0, PHOTOS), "val": ("val", 0, 99), "test": ("test", 0, 12)},
    "cifar-100": {
        "train": ("train", 0, PHOTOS),
        "val": ("train", PHOTOS, 27),
        "test": ("test", 0, 20),
    },
}
POOLINGS = {"token": slice(384), "mean": slice(384, None), "both": slice(None)}
Features = dict[str, torch.Tensor]
setup = cache(Setup.of)


@cache
def features(backbone: str, data: str, part: str, pooling: str = "token") -> Features:
    folder, start, end = PARTS[data][part]
    classes = sorted((ROOT / data / folder).iterdir())
    if data == "cifar-100":
        classes = [classes[i] for i in np.random.default_rng(0).permutation(100)[:50]]
    photos = list_photos(
        {each.name: shuffled(sorted(each.iterdir()))[start:end] for each in classes}
    )
    path = cache_folder("benchmarks") / f"{Path(backbone).name}-{data}-{part}.safetensors"
    if not path.exists():
        own = setup(backbone)
        network = own.backbone
        if backbone == DINO:
            network = own.candidates[0].backbone.changed(pooling="both").build(network.preprocess)
            network.load_state_dict(own.backbone.state_dict())
        method = own.runtime.place(own.candidates[0].method.build(network, ClassCounts(1))).eval()
        save_weights(
            path, {"features": embed_photos(photos, Encoder(method, own.runtime)).features.cpu()}
        )
    found = read_weights(path)["features"][:, POOLINGS[pooling if backbone == DINO else "both"]]
    return dict(zip(photos.classes, found.split(photos.counts.tolist()), strict=True))


def shuffled(items: list, seed: int = 0) -> list:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]


def labelled(by_class: Features, classes: list[str]) -> Labelled:
    have = [(label, by_class[name]) for label, name in enumerate(classes) if name in by_class]
    labels = np.concatenate([np.full(len(each), label) for label, each in have])
    return Labelled(torch.cat([each for _, each in have]), labels)


def right(model: Model, data: Labelled, classes: list[str]) -> np.ndarray:
    answers = model.classifier.probabilities(data.features).argmax(1).numpy()
    return np.array(model.classes)[answers] == np.array(classes)[data.labels]


def first_method(backbone: str, data: Labelled):
    own = setup(backbone)
    own.backbone.dim = data.features.shape[1]
    return make_fitter(own.candidates[0], own.backbone)(data)


def percent(scores: torch.Tensor, labels: np.ndarray) -> float:
    return 100 * float(np.mean(scores.argmax(1).numpy() == labels))


def compare_backbones() -> None:
    for backbone, pooling in [(RESNET, "both"), *((DINO, each) for each in POOLINGS)]:
        for data in PARTS:
            train, val = (features(backbone, data, part, pooling) for part in ("train", "val"))
            method, tested = (
                first_method(backbone, labelled(train, [*train])),
                labelled(val, [*train]),
            )
            found = percent(seen_scores(method, tested.features), tested.labels)
            print(f"{backbone}, {pooling}, {len(train)} classes of {data}: {found:.1f}")


def compare_bursts() -> None:
    for backbone, data in ((backbone, data) for backbone in (RESNET, DINO) for data in PARTS):
        classes = shuffled([*features(backbone, data, "train")])[:50]
        train, val = (labelled(features(backbone, data, p), classes) for p in ("train", "val"))
        truth = percent(seen_scores(first_method(backbone, train), val.features), val.labels)
        print(f"{backbone} on {data}: {truth:.1f} on validation photos")
        for clear, likely in [(0, 0), (1e-4, 0.1), (1e-3, 0.1), (1e-3, 0.3), (3e-3, 0.1)]:
            groups = np.arange(len(train.labels))
            groups = (
                find_bursts(train.features, train.labels, groups, clear, likely)
                if clear
                else groups
            )
            validation = CrossValidation(replace(train, groups=groups))
            rows, scores = validation.held_out_scores(partial(first_method, backbone), 10)
            share, found = 1 - len(set(groups)) / len(groups), percent(scores, train.labels[rows])
            print(f"  clear {clear}, likely {likely}: {found:.1f}, with {share:.0%} in bursts")


def compare_familiarity(draws: int = 12) -> None:
    for data in PARTS:
        train, val = (features(DINO, data, part) for part in ("train", "val"))
        areas = defaultdict(list)
        for seed in range(draws):
            names = shuffled([*train], seed)
            old, tested = names[: OLD[data]], labelled(val, names)
            scores = seen_scores(first_method(DINO, labelled(train, old)), tested.features)
            known = tested.labels < len(old)
            for weight, share in product((0, 0.2, 0.3, 0.4, 0.5, 0.7), (0, 0.25, 0.5)):
                found = evidence(scores, low_runner_up(scores[known], share), weight)
                areas[weight, share].append(100 * roc_auc_score(known, found))
        for (weight, share), each in areas.items():
            print(f"{data}, weight {weight}, above quantile {share}: AUROC {np.mean(each):.1f}")


def regression(data: Labelled):
    """Tuned by five folds, and weighted so that a class of three photos has a chance."""
    steps = (
        Normalizer(),
        StandardScaler(),
        LogisticRegression(max_iter=1000, class_weight="balanced"),
    )
    grid = {"logisticregression__C": np.logspace(-4, 2, 7)}
    return GridSearchCV(make_pipeline(*steps), grid).fit(data.features.numpy(), data.labels)


def one_draw(backbone: str, data: str, split: str, seed: int) -> dict[str, float]:
    train, test = features(backbone, data, "train"), features(backbone, data, split)
    names = shuffled([*train], seed)
    old, others = names[: OLD[data]], names[OLD[data] :]
    learned, tested, started = labelled(train, old), labelled(test, old), time.process_time()
    fit = fit_features(setup(backbone), learned, old)
    found = {"fit's CPU seconds": time.process_time() - started}
    model, (low, high) = fit.model, fit.accuracy_range
    before = right(model, tested, old)
    found |= {"forecast": fit.accuracy, "low": low, "high": high, "accuracy": 100 * before.mean()}
    found["forecast's error"] = abs(found["forecast"] - found["accuracy"])
    found["range holds"] = 100.0 * (low <= found["accuracy"] <= high)

    strangers = labelled(test, others).features
    probabilities, familiarity = model.classifier.answers(torch.cat([tested.features, strangers]))
    known = np.arange(len(familiarity)) < len(tested.labels)
    found["AUROC of familiarity"] = 100 * roc_auc_score(known, familiarity)
    found["AUROC of probability"] = 100 * roc_auc_score(known, probabilities.amax(1))
    for group, rows in {"known": known, "strangers": ~known}.items():
        found[f"{group} rejected at 0.1"] = 100 * float((familiarity[rows] < 0.1).float().mean())

    wrong = np.flatnonzero(~before)
    fixes = wrong[np.unique(tested.labels[wrong], return_index=True)[1]]
    corrected = model.add_features({old[tested.labels[i]]: tested.features[[i]] for i in fixes})
    after, rest = right(corrected, tested, old), np.delete(np.arange(len(before)), fixes)
    found["corrections that stay"] = 100 * after[fixes].mean()
    found["gain on the others"] = 100 * (after[rest].mean() - before[rest].mean())

    started, search = time.process_time(), regression(learned)
    found["regression's CPU seconds"] = time.process_time() - started
    found["regression's accuracy"] = 100 * search.score(tested.features.numpy(), tested.labels)
    shots, every = {name: train[name][:SHOTS] for name in others[:ADDED]}, old + others[:ADDED]
    more, asked = labelled(train | shots, every), labelled(test, every)
    peer = search.best_estimator_.fit(more.features.numpy(), more.labels)
    hits = {
        "ours": right(model.add_features(shots), asked, every),
        "ours with favour 1": right(model.add_features(shots, 1), asked, every),
        "regression": peer.predict(asked.features.numpy()) == asked.labels,
    }
    for who, each in hits.items():
        both = [100 * each[(asked.labels < len(old)) == is_old].mean() for is_old in (True, False)]
        figures = zip(("old", "added", "harmonic mean"), (*both, harmonic_mean(both)), strict=True)
        found |= {f"after adding, {who}, {name}": value for name, value in figures}

    random, labels = np.random.default_rng(seed), learned.labels.copy()
    flipped = random.permutation(len(labels))[: round(FLIPPED * len(labels))]
    labels[flipped] = (labels[flipped] + random.integers(1, len(old), len(flipped))) % len(old)
    noisy = fit_features(setup(backbone), replace(learned, labels=labels), old).model
    truly = {noisy.gallery.names[row] for row in flipped}
    top = [each.name in truly for each in suspects(noisy)[: len(flipped)]]
    return found | {f"flipped among the top {len(flipped)} suspects": sum(top)}


def accuracy(backbone: str, split: str, draws: int) -> None:
    for data in PARTS:
        figures = defaultdict(list)
        for seed in range(draws):
            for name, value in one_draw(backbone, data, split, seed).items():
                figures[name].append(value)
        print(f"{backbone} on {data}'s {split} photos: the mean, and each draw of the classes")
        for name, values in figures.items():
            print(f"  {name}: {np.mean(values):.1f} ({', '.join(f'{v:.1f}' for v in values)})")


if __name__ == "__main__":
    comparisons = {
        "backbones": compare_backbones,
        "bursts": compare_bursts,
        "familiarity": compare_familiarity,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=(*comparisons, "accuracy"))
    parser.add_argument("--backbone", default=DINO)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--draws", type=int, default=3)
    given = parser.parse_args()
    if given.what == "accuracy":
        accuracy(given.backbone, given.split, given.draws)
    else:
        comparisons[given.what]()
