"""From an unlabelled folder to a shipped model, on the sets of photo_sets.py.

python benchmarks/labelling.py suggest [val]   suggested labels against random ones
python benchmarks/labelling.py refit           the labelling page's time for one label
python benchmarks/labelling.py cache           a second command's time, against the first
python benchmarks/labelling.py int8            the answers that 8-bit weights change
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from photo_sets import SETS, load_part, shuffled
from scipy import stats

from fsl_core import export_onnx, fit
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.suggestions import suggest_among
from fsl_core.classifier.unlabelled import Unlabelled
from fsl_core.features.photos import Embedded
from fsl_core.labelling.label_file import LabelFile
from fsl_core.labelling.server import make_app
from fsl_core.labelling.session import Session

DRAWS = {"steel": 40, "tiles": 40, "grocery": 10, "cifar-100": 10}
"""A draw of few classes is noisy, and cheap."""
FIRST, LAST = 2, 5
"""Labels a class: in the first round, and after the last. Each later round adds one."""
POOL_SHARE, SMALLEST_SHARE = 0.8, 0.1
STRANGERS, ASKED, STRANGER_DRAWS = 3, 12, 40


def as_unlabelled(features, names, random, model=None):
    hashes = torch.from_numpy(random.integers(2**62, size=len(names)))
    looks = torch.from_numpy(random.normal(size=(len(names), 144))).float()
    photos = Embedded(list(map(str, names)), features, hashes, looks / 12, [])
    return Unlabelled(photos, (model or fit_features(features[:2], "ab")).encoder, model)


def draw_pool(part, random, is_even):
    """Take most of each class's photos or, if uneven, shares that fall geometrically."""
    classes = random.permutation(np.unique(part.labels))
    shares = POOL_SHARE * np.geomspace(1, 1 if is_even else SMALLEST_SHARE, len(classes))
    members = (random.permutation(np.flatnonzero(part.labels == name)) for name in classes)
    kept = (rows[: max(round(s * len(rows)), 2)] for rows, s in zip(members, shares, strict=True))
    return part.take(np.concatenate(list(kept)))


def fit_rows(pool, rows):
    return fit_features(pool.features[rows], pool.labels[rows].tolist())


def ask(pool, done, count, random, is_random):
    """Return the rows that are labelled after `count` more."""
    left = np.setdiff1d(np.arange(len(pool.labels)), done)
    if is_random:
        return [*done, *random.permutation(left)[:count]]
    model = fit_rows(pool, done) if done else None
    found = suggest_among(as_unlabelled(pool.features[left], left, random, model), count)
    return [*done, *(int(each.path) for each in found)]


def mean_recall(model, part):
    """A class that has no label yet counts as never recognised."""
    answers = np.array(model.classes)[model.classifier.probabilities(part.features).argmax(1)]
    return 100 * np.mean([np.mean(answers[part.labels == c] == c) for c in np.unique(part.labels)])


def describe_gain(ours, theirs):
    interval = stats.t.ppf(0.975, len(ours) - 1) * stats.sem(ours - theirs)
    gain = np.mean(ours - theirs)
    return f"{ours.mean():.1f} / {theirs.mean():.1f} ({gain:+z.1f} ± {interval:.1f})"


def finds_stranger(pool, random):
    """Whether suggested and random photos have any of a class that the model lacks."""
    new, *old = random.permutation(np.unique(pool.labels))
    strangers = np.flatnonzero(pool.labels == new)[:STRANGERS]
    pool = pool.take(np.concatenate([strangers, np.flatnonzero(pool.labels != new)]))
    done = [row for name in old for row in np.flatnonzero(pool.labels == name)[:LAST]]
    return [min(ask(pool, done, ASKED, random, each)) < STRANGERS for each in (False, True)]


def suggest(tested="test"):
    for name in SETS:
        train, test = load_part(name, "train"), load_part(name, tested)
        classes = len(np.unique(train.labels))
        for is_even in (True, False):
            draws = []
            for random in map(np.random.default_rng, range(DRAWS[name])):
                pool = draw_pool(train, random, is_even)
                first = ours = ask(pool, [], FIRST * classes, random, False)
                for _ in range(LAST - FIRST):
                    ours = ask(pool, ours, classes, random, False)
                by_chance = ask(pool, [], LAST * classes, random, True)
                mixed = ask(pool, first, (LAST - FIRST) * classes, random, True)
                sets = (first, by_chance[: len(first)], ours, by_chance, mixed)
                models = [fit_rows(pool, rows) for rows in sets]
                forecast = models[2].forecast.mean_recall
                draws.append([*(mean_recall(each, test) for each in models), forecast])
            found = np.array(draws).T
            gains = " | ".join(describe_gain(found[a], found[b]) for a, b in ((0, 1), (2, 3)))
            later = describe_gain(found[2], found[4]).partition("(")[2].rstrip(")")
            kind = "as it is" if is_even else "uneven"
            print(f"| {name}, {kind} | {gains} | {later} | {found[5].mean():.1f} |", flush=True)
        generators = map(np.random.default_rng, range(STRANGER_DRAWS))
        hits = [finds_stranger(draw_pool(train, each, True), each) for each in generators]
        print(f"{name}: a new class is found, suggested / random: {100 * np.mean(hits, 0)}")


def refit():
    """Time a label's saving and the page's next state, on 5,000 photos of two sets' classes."""
    parts = [load_part(s, p) for s in ("grocery", "cifar-100") for p in ("train", "val", "test")]
    random = np.random.default_rng(0)
    rows = random.permutation(sum(len(each.labels) for each in parts))[:5000]
    features = torch.cat([each.features for each in parts])[rows]
    labels = np.concatenate([each.labels for each in parts])[rows]
    for count in (50, 500, 2500, 4950):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            paths = [folder / f"{row}.jpg" for row in range(len(rows))]
            (file := LabelFile(folder)).write(dict(zip(paths[:count], labels, strict=False)))
            session = Session(folder, as_unlabelled(features, paths, random), file)
            client, times = make_app(session).test_client(), []
            for row in range(count, count + 9):
                start = time.process_time()
                client.post("/labels", json={"labels": {session.ids[row]: labels[row - count]}})
                assert client.get("/state").json["labelled"] == row + 1
                times.append(time.process_time() - start)
            file.close()
        print(
            f"| {count} | {len(set(labels[:count]))} | {np.median(times):.2f} | {max(times):.2f} |"
        )


def time_command(*arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    subprocess.run([sys.executable, "-m", "fsl_core", *arguments], check=True, capture_output=True)
    return used() - start


def cache():
    """Time whole commands on 1,000 photos: `fit` with an empty cache, and then each again."""
    train, val = load_part("grocery", "train"), load_part("grocery", "val")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for folder, part, count in (("photos", train, 1000), ("other", val, 40)):
            for label, path in shuffled(zip(part.labels, part.paths, strict=True))[:count]:
                (home := root / folder / label).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, home)
        os.environ["FSL_CACHE"], photos = str(root / "cache"), root / "photos"
        time_command("fit", root / "other", "--out", root / "small")
        first = time_command("fit", photos, "--out", root / "first")
        print(f"| first `fit` | {first:.1f} | |")
        for command, *arguments in (
            ("fit", photos, "--out", root / "second"),
            ("test", root / "small", photos),
            ("predict", root / "first", photos),
        ):
            seconds = time_command(command, *arguments)
            print(f"| then `{command}` | {seconds:.1f} | {seconds / first:.2f} |")


def int8():
    """Fit 10 photos of each of at most 12 classes, and compare answers on their test photos."""
    for name in ("steel", "grocery"):
        train, test = load_part(name, "train"), load_part(name, "test")
        classes = shuffled(np.unique(train.labels))[:12]
        model = fit({c: shuffled(train.paths[train.labels == c])[:10] for c in classes}).model
        photos = shuffled(test.paths[np.isin(test.labels, classes)])[:150]
        with tempfile.TemporaryDirectory() as folder:
            found = export_onnx(model, path := Path(folder, "m.onnx"), int8=True, photos=photos)
            size = path.stat().st_size / 1e6
        floats = sum(each.nbytes for each in model.method.backbone.state_dict().values()) / 1e6
        changes = f"{len(found.changed)} of {found.images} | {100 * found.largest_difference:.1f}"
        print(f"| {name}, {len(classes)} classes | {size:.1f} of {floats:.1f} | {changes} |")


if __name__ == "__main__":
    {each.__name__: each for each in (suggest, refit, cache, int8)}[sys.argv[1]](*sys.argv[2:])
