"""Names and photos in one head: that of `fsl fit`, on a backbone with a text side."""

from typing import Any, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fsl_core import Backbone, ClassCounts, Support, TextMethod, ops
from fsl_plugins.methods.whitened_means import WhitenedMeans, Whitening

NO_TRUST, FULL_TRUST = 0.01, 0.035
"""Trust in a name rises between these leads of its own photos' cosine over other photos'."""
POPULARITY, HALF_CLASSES = 0.7, 5
"""The share of a name's cosine with other classes that is taken off, and half that with so few."""
MARGIN = 0.015
"""By how much a name must beat the usual best wrong name, to speak for its class."""


class Names(NamedTuple):
    """N classes' names, as their photos bear them out."""

    text: Tensor
    """[...,N,D]"""
    offsets: Tensor
    """[...,1,N]: the cosine at which each speaks neither for its class nor against it."""
    trust: Tensor
    """[...,1,N], from 0 to 1."""


class Classes(NamedTuple):
    """N classes of each of T tasks, or with no axis T the seen ones."""

    whitening: Whitening
    means: Tensor
    sizes: Tensor
    names: Names


class Blend(TextMethod, WhitenedMeans):
    """Whitened class means, plus each name's cosine, as far as the class's photos bear it out.

    Photos and a name are two pieces of evidence, so their scores are added, each measured from the
    level at which it says nothing. A class that lacks one of them then simply goes by the other. A
    name that fits its own photos no better than other photos, such as `sku7013`, counts as lacking.

    This combination is our own. With no seen classes, each task's shots give its whitening.
    """

    name = "blend"
    search_space = {
        "method.weight": {"low": 0.1, "high": 100, "log": True},
        "method.shrinkage": {"low": 0.1, "high": 0.95},
    }

    class Options(TextMethod.Options, WhitenedMeans.Options):
        weight: NonNegativeFloat = 8.0
        """Of a name's cosine, beside the photos' score. `fsl fit` chooses it by folds."""
        lone_weight: PositiveFloat = 12.0
        """The least weight of a name whose class has no photos."""
        level: float = -0.65
        """The photos' score of a class that has none. `fsl fit` chooses it by folds."""

    options: Options
    seen_directions: Tensor
    """[S,D]: the classes' mean unit features, which are zero for one with no photos."""

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.register_buffer("seen_directions", torch.zeros(counts.seen, backbone.dim))
        self.register_buffer("seen_offsets", torch.zeros(1, counts.seen))
        self.register_buffer("seen_trust", torch.ones(1, counts.seen))
        self.register_buffer("threshold", torch.zeros(1, 1))

    @property
    def seen(self) -> Classes:
        """The seen classes, as the state of a task."""
        names = Names(self.seen_text, self.seen_offsets, self.seen_trust)
        return Classes(self.whitening, self.seen_means, self.seen_sizes, names)

    def fit(self, features: Tensor, labels: Tensor, sizes: Tensor) -> None:
        super().fit(features, labels, sizes)
        means = self.seen_directions = ops.class_means(ops.unit(features), labels, len(sizes))
        popularity, self.seen_trust, self.threshold = _judge(self.seen_text, means, means[:0])
        self.seen_offsets: Tensor = popularity + self.threshold

    def adapt(self, support: Support) -> Any:
        assert support.text is not None
        sizes, means = (
            support.mask.sum(2).to(support.text),
            support.mean(ops.unit(support.features)),
        )
        popularity, trust, threshold = _judge(support.text, means, self.seen_directions)
        if self.counts.seen:
            whitening, threshold = self.whitening, self.threshold
        else:
            whitening = self._whiten_each(support, sizes)
        whitened = whitening(support.mean(self.normalise(support.features)))
        return Classes(
            whitening, whitened, sizes, Names(support.text, popularity + threshold, trust)
        )

    def score(self, state: Any, query: Tensor) -> Tensor:
        return self.weigh(*self.score_apart(state, query), self.options)

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        return self.score(self.seen, query)

    def score_apart(self, classes: Classes, query: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the photos' and the names' scores [T,Q,N], and which classes have photos."""
        whitening, means, sizes, (text, offsets, trust) = classes
        photos = self.score_means(whitening, means, sizes.clamp(min=1), query)
        names = ops.unit(query) @ text.mT - offsets
        # Where no name fits a query, a lacking one mustn't win for that.
        lacking = names.amax(-1, keepdim=True).clamp(max=0)
        return photos, trust * names + (1 - trust) * lacking, sizes.unsqueeze(-2) > 0

    @staticmethod
    def weigh(photos: Tensor, names: Tensor, has_photos: Tensor, options: Options) -> Tensor:
        """Add what `score_apart` gives, with the weights of any `options`."""
        alone = options.level + max(options.weight, options.lone_weight) * names
        return torch.where(has_photos, photos + options.weight * names, alone)

    def _whiten_each(self, support: Support, sizes: Tensor) -> Whitening:
        features, labels, mask = support.flat()
        tasks = zip(features, mask, sizes, strict=True)
        found = [self.fit_whitening(shots[real], labels[real], n)[0] for shots, real, n in tasks]
        centres, dampings = zip(*found, strict=True)
        return Whitening(torch.stack(centres)[:, None], pad_sequence(list(dampings), True))


def _judge(text: Tensor, means: Tensor, further: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Judge names by photos.

    Args:
        text: The names' features [...,N,D].
        means: Their classes' mean unit features [...,N,D], which are zero without photos.
        further: Those of other classes [S,D].

    Returns:
        What to take off each name for fitting others' photos [...,1,N], the trust in it [...,1,N],
        and the level that a name must then reach [...,1,1].
    """
    cosines, has_photos = means @ text.mT, means.any(-1).unsqueeze(-2)
    own, count = cosines.diagonal(0, -2, -1).unsqueeze(-2), has_photos.sum(-1, keepdim=True)
    others = count - has_photos.long() + further.any(-1).sum()
    total = cosines.sum(-2, keepdim=True) - own + further.sum(0, keepdim=True) @ text.mT
    popularity = POPULARITY * total / (others + HALF_CLASSES)

    is_own = torch.eye(text.shape[-2], dtype=torch.bool, device=text.device)
    wrong = (cosines - popularity).masked_fill(is_own, -torch.inf).amax(-1).unsqueeze(-2)
    wrong = wrong.nan_to_num(neginf=0)
    lead = torch.where(others > 0, own - total / others.clamp(min=1), 0)
    trust = ((lead - NO_TRUST) / (FULL_TRUST - NO_TRUST)).clamp(0, 1)
    trust = torch.where(~has_photos | (own - popularity > wrong + NO_TRUST), 1, trust)
    threshold = (wrong * has_photos).sum(-1, keepdim=True) / count.clamp(min=1) + MARGIN

    # A class with no name of its own can't answer a lone name that fits its photos too.
    excess = (cosines - popularity - threshold + MARGIN).clamp(min=0) * (1 - trust.mT)
    return popularity + excess.amax(-2, keepdim=True) * ~has_photos, trust, threshold
