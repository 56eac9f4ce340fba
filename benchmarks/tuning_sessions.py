"""Tries classifiers on the last session of a rehearsal that has base classes alone.

    python benchmarks/tuning_sessions.py RECIPE [a.b=value ...] --try "a.b=1" --try "a.b=2; c.d=3"

A backbone that is trained needs `dataset.val_classes`, which then play the new classes. With a
frozen one, each third of the base classes plays them in turn. benchmarks/tuning.sh has the trials.
"""

from pathlib import Path

import torch
from tuning import main, trained

from fsl_core import ClassCounts, Support, ops
from fsl_core.model.encoder import Encoder

SHOTS, DRAWS, NEW_SHARE = 5, 5, 0.4
NEW_IMAGES = 125
"""Of each held-out class: the shots of every draw, and then the queries."""


@torch.no_grad()
def rehearsed(name: str, settings: list[str], stages: Path) -> dict[str, float]:
    with torch.enable_grad():
        run, model = trained(name, settings, stages)
    encoder, data = Encoder(model.method, model.runtime, cache=True), run.data
    features, labels = encoder.examples(data["train"])(model.method.options.seen_images)
    queries, truth = encoder.examples(data["seen_val"])(None)
    found, classes = [], torch.arange(model.method.counts.seen)
    for third in range(1 if "val" in data else 3):
        if "val" in data:
            base, (new, _) = classes, encoder.examples(data["val"])(NEW_IMAGES)
            new = new.unflatten(0, (-1, NEW_IMAGES))
        else:
            base = classes[classes % 3 != third]
            new = torch.stack([features[labels == each] for each in classes[third::3]])
        method = model.architecture.build(ClassCounts(len(base))).eval()
        fitted = _among(base, features, labels)
        method.prepare(lambda _, fitted=fitted: fitted)
        shots, others = new.tensor_split([DRAWS * SHOTS], 1)
        state = method.adapt(Support.of(shots.unflatten(1, (DRAWS, SHOTS)).transpose(0, 1)))
        places = len(base) + torch.arange(len(new)).repeat_interleave(others.shape[1])
        groups = _among(base, queries, truth), (others.flatten(0, 1), places)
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
