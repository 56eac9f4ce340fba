"""Tries classifiers on the last session of a rehearsal that has base classes alone.

    python benchmarks/tuning_sessions.py RECIPE [a.b=value ...] --try "a.b=1" --try "a.b=2; c.d=3"

A backbone that is trained needs `dataset.val_classes`, which then play the new classes. With a
frozen one, each third of the base classes plays them in turn. benchmarks/tuning.sh has the trials.
"""

from functools import cache
from pathlib import Path

import torch
from tuning import main, trained

from fsl_core import ClassCounts, Examples, Support, load_recipe, ops
from fsl_core.features.encoder import Encoder

SHOTS, DRAWS, NEW_SHARE = 5, 5, 0.4
NEW_IMAGES = 125
"""Of each validation class: the shots of every draw, and then the queries."""
BASE_QUERIES = 20
"""Of each base class's images, with a frozen backbone. A trained one has validation images."""
trained_once = cache(trained)


def rehearsed(name: str, settings: list[str], trial: list[str], stages: Path) -> dict[str, float]:
    run, model = trained_once(name, tuple(settings), stages)
    choice, data = load_recipe(name, [*settings, *trial]).method, run.data
    classes, found = torch.arange(model.method.counts.seen), []

    def examples(split: str) -> Examples:
        method = choice.build(model.method.backbone, model.method.counts).eval()
        return Encoder(method, model.runtime, cache=True).examples(data[split])

    features, labels = examples("train")(choice.options.seen_images)
    if "val" in data:
        new = examples("val")(NEW_IMAGES)[0].unflatten(0, (-1, NEW_IMAGES))
        fitted, tested, turns = (features, labels), examples("seen_val")(None), [(classes, new)]
    else:
        by_class = features.unflatten(0, (len(classes), -1))
        is_query = torch.arange(len(labels)) % by_class.shape[1] < BASE_QUERIES
        fitted, tested = ((features[each], labels[each]) for each in (~is_query, is_query))
        turns = [(classes[classes % 3 != third], by_class[third::3]) for third in range(3)]
    for base, new in turns:
        method = choice.build(model.method.backbone, ClassCounts(len(base))).eval()
        method.prepare(lambda _, base=base: _among(base, *fitted))
        shots, others = new.tensor_split([DRAWS * SHOTS], 1)
        state = method.adapt(Support.of(shots.unflatten(1, (DRAWS, SHOTS)).transpose(0, 1)))
        places = len(base) + torch.arange(len(new)).repeat_interleave(others.shape[1])
        groups = _among(base, *tested), (others.flatten(0, 1), places)
        answers = ((method.score_all(state, q.expand(DRAWS, -1, -1)), own) for q, own in groups)
        found.append([100 * (each.argmax(2) == own).float().mean() for each, own in answers])
    old, added = torch.tensor(found).mean(0)
    last, hm = old.lerp(added, NEW_SHARE), ops.harmonic_mean(old, added)
    return {"base": float(old), "new": float(added), "last": float(last), "hm": float(hm)}


def _among(
    classes: torch.Tensor, features: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    kept = torch.isin(labels, classes)
    return features[kept], torch.searchsorted(classes, labels[kept])


if __name__ == "__main__":
    main(rehearsed, __doc__)
