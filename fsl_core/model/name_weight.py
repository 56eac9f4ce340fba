"""How much the classes' names count beside their photos, chosen by folds."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsl_core.model.folds import Fitter, Grouped, sample_rows

WEIGHTS = (0, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
LEAST_WEIGHT = 0.15
"""Stands for a weight of 0, on a logarithmic scale."""
USUAL_WEIGHT, SPREAD = 30, 1.3
"""The prior for trusted names: this over the classes' size, give or take so much in its log."""
PHOTO_SCALE, TEXT_SCALE = 20, 100
"""What usually turns the photos' scores into logits, and what does SigLIP's and CLIP's cosines."""
SCALE_FACTORS = (0.35, 0.5, 0.7, 1, 1.4, 2)
MAX_GAP, MAX_GAP_SHARE = 0.13, 0.4
"""How far `level` may lie under a held-out photo's own score, and as a share of that. With one or
two photographed classes there is no rival that is as near as a stranger would be."""
LONE_LEVEL = -0.3
"""With one photographed class and no folds. Its cosines aren't centred, and so are high."""
MAX_PHOTOS, MAX_COLUMNS = 3000, 20


def guess_scale(fitter: Fitter, has_photos: bool) -> float:
    """Guess what turns a head's scores into logits, where no photo can be held out."""
    if fitter.text is None:
        return PHOTO_SCALE
    options = fitter.architecture.method.options
    return _scale_at(options.weight) if has_photos else float(TEXT_SCALE / options.lone_weight)


def choose_name_weight(fitter: Fitter, sample: Grouped) -> Fitter:
    """Give a head that reads names its `weight` and `level`, from folds of the photos.

    The weight is the posterior mean, and not the folds' best, which few photos decide by luck.
    """
    if fitter.text is None:
        return fitter
    choice = fitter.architecture.method
    usual: Any = choice.component.Options()  # so that nothing depends on an earlier fit
    weight, level = usual.lone_weight, usual.level
    if len(rows := sample_rows(sample.labels, MAX_PHOTOS)):
        sample = sample.where(np.isin(np.arange(len(sample.labels)), rows))
        photos, names, worth = _score_held_out(fitter, sample)
        logs = torch.tensor(WEIGHTS).clamp(min=LEAST_WEIGHT).log()
        belief = -(((logs - np.log(_expect_weight(fitter, sample))) / SPREAD) ** 2) / 2
        if len(photos):
            belief += torch.stack([_measure_evidence(photos, names, worth, w) for w in WEIGHTS])
            level = _find_level(photos)
        elif len(np.unique(sample.labels)) == 1:
            level = LONE_LEVEL
        weight = WEIGHTS[int((logs - belief.softmax(0) @ logs).abs().argmin())]
    choice = choice.changed(weight=float(weight), level=level)
    return replace(fitter, architecture=fitter.architecture.changed(method=choice))


def _scale_at(weight: float) -> float:
    return 1 / (1 / PHOTO_SCALE + weight / TEXT_SCALE)


def _expect_weight(fitter: Fitter, sample: Grouped) -> float:
    head, classes = fitter.fit(sample), np.unique(sample.labels)
    method: Any = head.method
    trust = float(method.seen_trust[0, classes].mean())
    return max(USUAL_WEIGHT * trust / float(head.sizes[classes].mean()), LEAST_WEIGHT)


@torch.no_grad()
def _score_held_out(fitter: Fitter, sample: Grouped) -> tuple[Tensor, Tensor, Tensor]:
    """Score held-out photos by photos and by names [R,K], and say what each is worth [R].

    A row has its own class first, and then its strongest rivals among the classes with photos.
    """
    found, worth = [(torch.empty(0),) * 3], torch.from_numpy(sample.weigh()).float()
    count = min(MAX_COLUMNS, len(np.unique(sample.labels)))
    for head, mask in fitter.fit_folds(sample):
        method: Any = head.method
        held = sample.where(mask := mask & (head.sizes[sample.labels] > 0))
        parts = method.score_apart(method.seen, held.features[None])
        photos, names = (each[0].float().cpu() for each in parts[:2])
        photos = photos.masked_fill(torch.from_numpy(head.sizes == 0), -torch.inf)
        both, own = PHOTO_SCALE * photos + TEXT_SCALE * names, torch.from_numpy(held.labels)
        columns = both.scatter(1, own[:, None], torch.inf).topk(count).indices
        found.append((photos.gather(1, columns), names.gather(1, columns), worth[mask]))
    photos, names, worth = map(torch.cat, zip(*found, strict=True))
    return photos, names, worth


def _measure_evidence(photos: Tensor, names: Tensor, worth: Tensor, weight: float) -> Tensor:
    """Compute the log-likelihood of the held-out photos' classes, whatever the scores' scale."""
    scales = _scale_at(weight) * torch.tensor(SCALE_FACTORS)[:, None, None]
    return ((scales * (photos + weight * names)).log_softmax(2)[..., 0] @ worth).logsumexp(0)


def _find_level(photos: Tensor) -> float:
    """Find the score half-way from held-out photos' own classes to their best rivals."""
    own = float(photos[:, 0].mean())
    rival = float(photos[:, 1:].amax(1).clamp(min=-2).mean()) if photos.shape[1] > 1 else -2
    return round(own - min((own - rival) / 2, MAX_GAP, -MAX_GAP_SHARE * own), 3)
