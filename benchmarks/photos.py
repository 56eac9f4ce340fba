"""What `fit`, `add`, `predict` and `suspects` achieve on four sets of real photos.

    python benchmarks/photos.py settings      on validation photos: chose the constants
    python benchmarks/photos.py familiarity   on validation photos: chose the second score's part
    python benchmarks/photos.py backbones     on validation photos
    python benchmarks/photos.py accuracy [--split val]

photo_sets.py has the sets and their parts. A draw takes up to 40 classes of a set, and random
training photos of each. Figures are mean recalls over classes, in percent.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import torch
from photo_sets import DINO, RESNET, SETS, load_gallery
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from fsl_core import Model, old_accuracy, suspects
from fsl_core.classifier.additions import forecast_additions
from fsl_core.classifier.fit_features import fit_features
from fsl_core.model.calibration import evidence, low_runner_up
from fsl_core.model.changes import change_classes
from fsl_core.model.fitting import fit_gallery
from fsl_core.model.gallery import Gallery

MAX_CLASSES, FLIPPED = 40, 0.05
CASES = {
    "even": lambda count: [10] * count,
    "uneven": lambda count: np.geomspace(20, 2, count).round().astype(int),
    "added": lambda count: [15] * (count - round(count / 6)) + [3] * round(count / 6),
}
"""Each class's photos. In `added`, the classes of 3 come through `add`."""
HEAD_OPTIONS = {"power": (0.5, 1), "shrinkage": (0.4, 0.8), "allowance": (0, 0.1, 0.4)}
CONSTANTS = {
    "fsl_plugins.methods.whitened_means.HALF_WEIGHT": (0, 8),
    "fsl_core.model.folds.BURST_CORRELATION": (0, 1),
    "fsl_core.model.bursts.BURST_DISTANCE": (0, 0.55, 0.75),
    "fsl_core.model.bursts.TIGHT_CLASS": (0.65, 100),
    "fsl_core.model.bursts.KNOWN_DISCOUNT": (0, 1),
    "fsl_core.model.bursts.SAME_SCENE": (0.8,),
    "fsl_core.model.forecast.LEARNING_RATE": (0, 3),
    "fsl_core.model.forecast.LUCKY_GROUPS": (0.01, 30),
    "fsl_core.model.forecast.FOLD_WORTH": (1,),
}


def draw_photos(name, sizes, seed, backbone=DINO, grouped=False) -> list[Gallery]:
    """Draw each class's training photos. `sizes` gives their numbers, from that of the classes."""
    pool, random = load_gallery(name, "train", backbone), np.random.default_rng(seed)
    pool = pool if grouped else pool.with_groups([""] * len(pool))
    classes, labels = (
        random.permutation(sorted(set(pool.labels)))[:MAX_CLASSES],
        np.array(pool.labels),
    )
    drawn = zip(classes, sizes(len(classes)), strict=False)
    return [pool.take(random.permutation(np.flatnonzero(labels == c))[:n]) for c, n in drawn]


def join(parts: list[Gallery]) -> Gallery:
    return parts[0] if len(parts) == 1 else parts[0].joined(join(parts[1:]))


def fit_photos(photos: Gallery, **options) -> Model:
    blank = fit_features(photos.features[:1], photos.labels[:1])
    architecture = blank.architecture.changed(method=blank.architecture.method.changed(**options))
    return fit_gallery(replace(blank, architecture=architecture, examples=photos))


def keep(photos: Gallery, classes) -> Gallery:
    return photos.without(set(photos.labels) - set(classes))


def find_right(model: Model, photos: Gallery) -> np.ndarray:
    answers = model.classifier.probabilities(photos.features).argmax(1).numpy()
    return answers == photos.places(model.classes)


def find_recalls(model: Model, photos: Gallery) -> dict[str, float]:
    right, labels = find_right(model, photos), np.array(photos.labels)
    return {name: 100 * right[labels == name].mean() for name in model.classes}


def measure(model: Model, tested: Gallery) -> dict[str, float]:
    truth, forecast = np.mean([*find_recalls(model, tested).values()]), model.forecast
    return {
        "fsl": truth,
        "forecast": forecast.mean_recall,
        "error": abs(forecast.mean_recall - truth),
        "width": np.ptp(forecast.range),
        "in range": 100 * (forecast.range[0] <= truth <= forecast.range[1]),
    }


def measure_regression(photos: Gallery, tested: Gallery) -> float:
    """Balanced, with its strength and its scaling chosen by three folds."""
    regression = LogisticRegression(max_iter=300, class_weight="balanced")
    steps = [("unit", Normalizer()), ("scale", StandardScaler()), ("fit", regression)]
    grid = [{"fit__C": [1, 0.1, 0.01]}, {"scale": ["passthrough"], "fit__C": [1000, 100, 10, 1]}]
    search = GridSearchCV(Pipeline(steps), grid, scoring="balanced_accuracy", cv=3)
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer photos than folds
        search.fit(photos.features.numpy(), photos.labels)
    return 100 * balanced_accuracy_score(tested.labels, search.predict(tested.features.numpy()))


def average(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def show(title: str, rows: list[dict[str, float]]) -> None:
    print(f"{title}: {', '.join(f'{n} {v:.1f}' for n, v in average(rows).items())}", flush=True)


def compare_with_regression(split: str, draws: int) -> None:
    every = []
    for (name, grouped), case in product(
        [*((name, False) for name in SETS), ("tiles", True)], CASES
    ):
        rows = []
        for seed in range(draws):
            parts = draw_photos(name, CASES[case], seed, grouped=grouped)
            first = len(parts) - round(len(parts) / 6) * (case == "added")
            model = fit_photos(join(parts[:first]))
            model = change_classes(model, join(parts[first:])) if parts[first:] else model
            tested = keep(load_gallery(name, split), model.classes)
            rows.append(
                measure(model, tested) | {"regression": measure_regression(join(parts), tested)}
            )
        show(f"{name}{', with groups' * grouped}, {case}", rows)
        every += [] if grouped else rows
    show("all but those with groups", every)


def grow_steel(split: str, draws: int, shots: int) -> None:
    """Three classes of 10 photos, and then three of `shots`, one at a time."""
    tested, ends, steps = load_gallery("steel", split), [], []
    for seed in range(draws):
        parts = draw_photos("steel", lambda _: [10] * 3 + [shots] * 3, seed)
        model = fit_photos(join(parts[:3]))
        shipped = change_classes(model.without_gallery(), join(parts[3:]))
        for part in parts[3:]:
            before, model = model, change_classes(model, part)
            was, now = (find_recalls(each, tested) for each in (before, model))
            losses, told = [was[name] - now[name] for name in was], old_accuracy(before, model)
            steps.append(
                {
                    "loss": np.mean(losses),
                    "forecast": told.before - told.after,
                    "worst": max(losses),
                }
            )
        without = np.mean([*find_recalls(shipped, tested).values()])
        ends.append(measure(model, tested) | {"without the gallery": without})
    show(f"steel, grown by classes of {shots}", ends)
    show("the old classes, at each addition", steps)
    print(f"the most that one class lost: {max(each['worst'] for each in steps):.1f}")


def try_other_commands(name: str, split: str, seed: int) -> dict[str, float]:
    parts, asked = draw_photos(name, lambda count: [15] * count, seed), load_gallery(name, split)
    model = fit_photos(photos := join(parts[:32]))
    known = asked.places(model.classes) >= 0
    probabilities, familiarity = model.classifier.answers(asked.features)
    tested, rejected = asked.where(known), (familiarity < 0.1).numpy()
    right = find_right(model, tested)
    found = {
        "accuracy": 100 * right.mean(),
        "confidence": 100 * float(probabilities[known].amax(1).mean()),
        "AUROC of familiarity": 100 * roc_auc_score(known, familiarity),
        "AUROC of probability": 100 * roc_auc_score(known, probabilities.amax(1)),
        "known rejected": 100 * rejected[known].mean(),
        "strangers rejected": 100 * rejected[~known].mean(),
    }

    larger = change_classes(model, join([each.take(np.arange(3)) for each in parts[32:38]]))
    added = [
        each for label, each in find_recalls(larger, asked).items() if label not in model.classes
    ]
    found |= {"added from 3": np.mean(added), "its forecast": forecast_additions(model)[1].new}

    wrong = np.flatnonzero(~right)
    fixes = wrong[np.unique(np.array(tested.labels)[wrong], return_index=True)[1]]
    after = find_right(change_classes(model, tested.take(fixes)), tested)
    found["corrections that stay"] = 100 * after[fixes].mean()
    found["gain on the others"] = 100 * np.delete(after.astype(int) - right, fixes).mean()

    random, labels = np.random.default_rng(seed), photos.places(model.classes)
    flipped = random.permutation(len(labels))[: round(FLIPPED * len(labels))]
    labels[flipped] = (labels[flipped] + random.integers(1, 32, len(flipped))) % 32
    noisy = fit_photos(replace(photos, labels=tuple(model.classes[each] for each in labels)))
    truly = {photos.names[row] for row in flipped}
    top = [each.name in truly for each in suspects(noisy)[: len(flipped)]]
    return found | {"flipped among the top suspects": 100 * sum(top) / len(flipped)}


def accuracy(split: str, draws: int) -> None:
    for shots in (10, 5):
        grow_steel(split, draws, shots)
    for name in ("grocery", "cifar-100"):
        show(name, [try_other_commands(name, split, seed) for seed in range(draws)])
    compare_with_regression(split, draws)


def validate(draws: int, backbone=DINO, names=SETS, **options) -> list[dict[str, float]]:
    return [
        measure(
            fit_photos(join(draw_photos(name, sizes, seed, backbone)), **options),
            load_gallery(name, "val", backbone),
        )
        for name, sizes, seed in product(names, CASES.values(), range(draws))
    ]


def compare_settings(_: str, draws: int) -> None:
    show("as they are", validate(draws))
    for name, value in ((name, each) for name, values in HEAD_OPTIONS.items() for each in values):
        show(f"{name}={value}", validate(draws, **{name: value}))
    for name, value in ((name, each) for name, values in CONSTANTS.items() for each in values):
        with patch(name, value):
            show(f"{name.rpartition('.')[2]}={value}", validate(draws))


def compare_backbones(_: str, draws: int) -> None:
    for backbone, name in product((DINO, RESNET), ("steel", "tiles", "grocery")):
        show(f"{backbone}, {name}", validate(draws, backbone, [name]))


def compare_familiarity(_: str, draws: int) -> None:
    for name in ("grocery", "cifar-100"):
        areas, asked = defaultdict(list), load_gallery(name, "val")
        for seed in range(draws):
            model = fit_photos(join(draw_photos(name, lambda count: [15] * count, seed)))
            with torch.no_grad():
                scores = model.method.score_seen(None, asked.features)
            known = asked.places(model.classes) >= 0
            for weight, share in product((0, 0.3, 0.5, 0.7), (0, 0.25, 0.5)):
                found = evidence(scores, low_runner_up(scores[known], share), weight)
                areas[weight, share].append(100 * roc_auc_score(known, found))
        for (weight, share), each in areas.items():
            print(f"{name}, weight {weight}, above quantile {share}: AUROC {np.mean(each):.1f}")


if __name__ == "__main__":
    commands = {
        "settings": compare_settings,
        "familiarity": compare_familiarity,
        "backbones": compare_backbones,
        "accuracy": accuracy,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=commands)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--draws", type=int, default=10)
    given = parser.parse_args()
    commands[given.what](given.split, given.draws)
