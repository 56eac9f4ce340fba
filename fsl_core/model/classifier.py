"""A model adapted to its classes: features in, one logit a class out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fsl_core.console import warn
from fsl_core.errors import RunError, UserError
from fsl_core.methods.method import Method
from fsl_core.methods.task import Support
from fsl_core.model.scaling import Scaling, default_favour

CHUNK = 2**25
"""Numbers at once, if a method pairs every query's features with every class's."""
MOST_SUPPORT = 2**27
"""Numbers in a support set, in which every class is padded to the largest."""


@dataclass(frozen=True)
class Classes:
    """A model's classes. `Model` explains the fields."""

    seen: tuple[str, ...]
    novel: tuple[str, ...]
    shots: Mapping[str, Tensor]
    removed: frozenset[str]
    scores_seen: bool

    @property
    def kept_seen(self) -> tuple[str, ...]:
        return tuple(name for name in self.seen if self.scores_seen and name not in self.removed)

    @property
    def answered(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.kept_seen, *self.shots]))

    @property
    def added(self) -> tuple[str, ...]:
        trained = {*self.seen, *self.novel} - self.removed
        return tuple(name for name in self.shots if name not in trained)


class Classifier(nn.Module):
    """The method scores columns: its seen classes, then the few-shot ones.

    A seen class that was given more images has a column of each kind, and takes the higher.
    """

    def __init__(
        self, method: Method, classes: Classes, scaling: Scaling, favour: float | None
    ) -> None:
        super().__init__()
        if not classes.answered:
            raise UserError(
                f"{method.name} has no classifier for its seen classes, so this model has "
                "no classes yet. Give it some with `fsl add MODEL FOLDER --replace`."
            )
        self.method, self.classes = method, classes.answered
        if method.tags.transductive:
            warn(f"{method.name} is transductive: an answer depends on the images given with it.")
        self.has_seen = bool(classes.kept_seen)
        support = _support(method, classes)
        with torch.no_grad():
            self.state = self.method.adapt(support)
        self.scale, self.bias = _scale_and_bias(classes, scaling, favour, support)

        n_seen = len(classes.seen) if self.has_seen else 0
        kept = set(classes.kept_seen)
        seen = {name: column for column, name in enumerate(classes.seen) if name in kept}
        few_shot = {name: n_seen + place for place, name in enumerate(classes.shots)}
        self.columns = [
            support.classes.new_tensor([columns[name] for name in self.classes])
            for columns in (few_shot | seen, seen | few_shot)
        ]

    def forward(self, features: Tensor, handicap: Tensor | float = 0.0) -> Tensor:
        """[B,...] → logits [B,C]. `handicap` [B,columns] is taken off the method's scores."""
        score = self.method.score_all if self.has_seen else self.method.score
        logits = (score(self.state, features[None])[0] - handicap) * self.scale + self.bias
        return torch.maximum(*(logits.index_select(1, columns) for columns in self.columns))

    @torch.no_grad()
    def probabilities(self, features: Tensor) -> Tensor:
        """[M,...] → [M,C], in bounded memory."""
        logits = torch.cat([self(piece) for piece in features.split(self.chunk(features))])
        if logits.isnan().any():
            raise RunError(f"{self.method.name} gave scores that are not numbers (NaN).")
        return logits.softmax(1)

    def chunk(self, features: Tensor) -> int:
        """How many of `features` [M,...] to score at once."""
        return queries_at_once(features, len(self.scale))


def queries_at_once(features: Tensor, classes: int) -> int:
    return max(CHUNK // (math.prod(features.shape[1:]) * classes), 1)


def uneven_support(shots: Sequence[Tensor], classes: Sequence[int] | None = None) -> Support:
    """One task, from each class's features [k,...]. By default the classes are new."""
    features = pad_sequence(list(shots), batch_first=True)
    counts = torch.tensor([len(each) for each in shots], device=features.device)
    mask = torch.arange(features.shape[1], device=features.device) < counts[:, None]
    labels = counts.new_tensor(classes or [-1] * len(shots))
    return Support(features[None], mask[None], labels[None])


def blank_support(method: Method) -> Support:
    """A task that favours no class, since even `score_seen` needs some task's state."""
    device = next((parameter.device for parameter in method.parameters()), None)
    shape = method.backbone.output_shape(method.encode)
    return Support.of(torch.zeros(1, 1, 1, *shape, device=device))


def _support(method: Method, classes: Classes) -> Support:
    if not classes.shots:
        return blank_support(method)
    shots = list(classes.shots.values())
    most = max(MOST_SUPPORT // (len(shots) * shots[0][0].numel()), 1)
    if any(len(each) > most for each in shots):
        warn(f"to fit in memory, at most {most} images of each added class are used.")
        shots = [each[:: math.ceil(len(each) / most)] for each in shots]
    trained = {
        name: len(classes.seen) + place
        for place, name in enumerate(classes.novel)
        if name not in classes.removed
    }
    return uneven_support(shots, [trained.get(name, -1) for name in classes.shots])


def _scale_and_bias(
    classes: Classes, scaling: Scaling, favour: float | None, support: Support
) -> tuple[Tensor, Tensor]:
    """Each [columns]."""
    counts, trained = support.mask[0].sum(1), support.classes[0] >= 0
    if not classes.kept_seen:
        return scaling.alone.at(counts)
    scale, bias = scaling.beside_seen.at(counts)
    added = set(classes.added)
    favour = favour or default_favour(len(classes.answered) - len(added), len(added))
    if added:
        bias += math.log(favour) * bias.new_tensor([name in added for name in classes.shots])
    # Training has already set its own novel classes against the seen ones.
    scale, bias = scale.masked_fill(trained, scaling.seen), bias.masked_fill(trained, 0)
    ones = scale.new_ones(len(classes.seen))
    return torch.cat([ones * scaling.seen, scale]), torch.cat([ones * 0, bias])
