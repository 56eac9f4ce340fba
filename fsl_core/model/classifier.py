"""A model adapted to its classes: features in, one logit a class out."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fsl_core.console import warn
from fsl_core.errors import RunError, UserError
from fsl_core.methods.method import Method
from fsl_core.methods.task import Support
from fsl_core.model.scaling import default_favour

if TYPE_CHECKING:
    from fsl_core.model.model import Model

CHUNK = 2**25
"""Numbers at once, if a method pairs every query's features with every class's."""
MOST_SUPPORT = 2**27
"""Numbers in a support set, in which every class is padded to the largest."""


class Classifier(nn.Module):
    """The method scores columns: its seen classes, then the few-shot ones.

    A seen class that was given more images has a column of each kind, and takes the higher.
    """

    def __init__(self, model: "Model") -> None:
        super().__init__()
        if not model.classes:
            raise UserError(
                f"{model.method.name} has no classifier for its seen classes, so this model has "
                "no classes yet. Give it some with `fsl add MODEL FOLDER --replace`."
            )
        self.method, self.classes = model.method, model.classes
        self.has_seen = bool(model.kept_seen_classes)
        support = _support(model)
        with torch.no_grad():
            self.state = self.method.adapt(support)
        self.scale, self.bias = _scale_and_bias(model, support)

        n_seen = len(model.seen_classes) if self.has_seen else 0
        kept = set(model.kept_seen_classes)
        seen = {name: column for column, name in enumerate(model.seen_classes) if name in kept}
        few_shot = {name: n_seen + place for place, name in enumerate(model.shots)}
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


def _support(model: "Model") -> Support:
    if not model.shots:
        return blank_support(model.method)
    shots = list(model.shots.values())
    most = max(MOST_SUPPORT // (len(shots) * shots[0][0].numel()), 1)
    if any(len(each) > most for each in shots):
        warn(f"to fit in memory, at most {most} images of each added class are used.")
        shots = [each[:: math.ceil(len(each) / most)] for each in shots]
    trained = {
        name: len(model.seen_classes) + place
        for place, name in enumerate(model.novel_classes)
        if name not in model.removed
    }
    return uneven_support(shots, [trained.get(name, -1) for name in model.shots])


def _scale_and_bias(model: "Model", support: Support) -> tuple[Tensor, Tensor]:
    """Each [columns]."""
    scaling, counts, trained = model.scaling, support.mask[0].sum(1), support.classes[0] >= 0
    if not model.kept_seen_classes:
        return scaling.alone.at(counts)
    scale, bias = scaling.beside_seen.at(counts)
    added = set(model.added_classes)
    favour = model.favour or default_favour(len(model.classes) - len(added), len(added))
    if added:
        bias += math.log(favour) * bias.new_tensor([name in added for name in model.shots])
    # Training has already set its own novel classes against the seen ones.
    scale, bias = scale.masked_fill(trained, scaling.seen), bias.masked_fill(trained, 0)
    ones = scale.new_ones(len(model.seen_classes))
    return torch.cat([ones * scaling.seen, scale]), torch.cat([ones * 0, bias])
