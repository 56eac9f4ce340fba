"""A model adapted to its classes: features in, one logit a class out."""

import itertools
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from fsl_core.console import warn
from fsl_core.errors import RunError, UserError
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.task import Support
from fsl_core.interfaces.text_method import TextMethod
from fsl_core.model.calibration import evidence
from fsl_core.model.names import find_names
from fsl_core.model.parts import ModelParts

CHUNK = 2**25
"""Numbers at once, if a method pairs every query's features with every class's."""
MAX_SUPPORT = 2**27
"""Numbers in a support set, in which every class is padded to the largest."""
LONE_RIVAL = 0.05


class Classifier(nn.Module):
    """The method scores columns: its seen classes, then the few-shot ones.

    A seen class that was given more images has a column of each kind, and takes the higher.
    """

    def __init__(self, model: ModelParts) -> None:
        super().__init__()
        method, calibration = model.method, model.calibration
        self.method, self.classes = method, model.classes
        if not self.classes:
            raise UserError(
                f"{method.name} has no classifier for its seen classes, so this model has "
                "no classes yet. Give it some with `fsl add MODEL FOLDER --replace`."
            )
        if method.tags.transductive:
            warn(
                f"{method.name} is transductive: an answer depends on the images given with it, "
                "which should be of all the classes."
            )
        self.has_seen = bool(model.kept_seen_classes)
        support = _make_support(model)
        with torch.no_grad():
            self.state = method.adapt(support)
        if self.has_seen:
            favour = model.favour or calibration.favour
            self.scale, self.bias = _calibrate_beside_seen(model, favour, support)
        else:
            self.scale, self.bias = calibration.alone.at(support.mask[0].sum(1))
        # What each column's score would be for a seen class, which is what `known` is of.
        self.as_seen = torch.stack(_calibrate_beside_seen(model, 1, support)) / calibration.seen
        self.known, self.seen_scale = self.scale.new_tensor(calibration.known), calibration.seen
        self.runner_up = calibration.runner_up
        if len(self.classes) == 1 and calibration.known:
            warn(
                f'the only class is "{self.classes[0]}", so a probability is of that against '
                "anything unfamiliar."
            )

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
        return self._by_class((self._scores(features) - handicap) * self.scale + self.bias)

    def answer(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """[B,...] → probabilities [B,C], and familiarity [B] if the model has any.

        A lone class has a rival that scores as one of the least familiar known photos does.
        """
        scores = self._scores(features)
        probabilities = self._by_class(scores * self.scale + self.bias).softmax(1)
        if not len(self.known):
            return probabilities, None
        as_seen = self._by_class(scores * self.as_seen[0] + self.as_seen[1])
        best = evidence(as_seen, self.runner_up)[:, None]
        if len(self.classes) == 1:
            rival = self.known[round(LONE_RIVAL * (len(self.known) - 1))]
            probabilities = (self.seen_scale * (best - rival)).sigmoid()
        steps = (self.known[1:] - self.known[:-1]).clamp(min=1e-9)
        return probabilities, ((best - self.known[:-1]) / steps).clamp(0, 1).mean(1)

    def refuse_lone_class(self) -> None:
        """Refuse a model of one class that has no familiarity to weigh that class against."""
        if len(self.classes) == 1 and not len(self.known):
            raise UserError(
                f'the model\'s only class is "{self.classes[0]}", so every image would get 100%. '
                "Add another with `fsl add`."
            )

    def answers(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """`answer` for a user's images [M,...], refusing where it would mean nothing."""
        self.refuse_lone_class()
        if self.method.tags.transductive and len(features) < len(self.classes):
            raise UserError(
                f"{self.method.name} is transductive: it needs images of all the model's "
                f"{len(self.classes)} classes at once, but was given {len(features)}. Give "
                "more together, or use an inductive method."
            )
        return self._answer_all(features)

    @torch.no_grad()
    def _answer_all(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """`answer`, in bounded memory. A transductive method is given all the images at once."""
        size = len(features) if self.method.tags.transductive else self.chunk(features)
        found = [self.answer(piece) for piece in features.split(size)]
        probabilities = torch.cat([each for each, _ in found])
        if probabilities.isnan().any():
            raise RunError(f"{self.method.name} gave scores that are not numbers (NaN).")
        familiarities = [each for _, each in found if each is not None]
        return probabilities, torch.cat(familiarities) if familiarities else None

    def probabilities(self, features: Tensor) -> Tensor:
        """[M,...] → [M,C]"""
        return self._answer_all(features)[0]

    def _scores(self, features: Tensor) -> Tensor:
        score = self.method.score_all if self.has_seen else self.method.score
        return score(self.state, features[None])[0]

    def _by_class(self, values: Tensor) -> Tensor:
        """[B,columns] → [B,C]"""
        return torch.maximum(*(values.index_select(1, columns) for columns in self.columns))

    def chunk(self, features: Tensor) -> int:
        """How many of `features` [M,...] to score at once."""
        return queries_at_once(features, len(self.scale))


def queries_at_once(features: Tensor, classes: int) -> int:
    return max(CHUNK // (math.prod(features.shape[1:]) * classes), 1)


def make_blank_support(method: Method, blank: Tensor) -> Support:
    """Make a task of one `blank` shot [...], since even `score_seen` needs some task's state."""
    text = blank.new_zeros(1, 1, method.backbone.dim)
    return _attach_names(Support.of(blank[None, None, None]), method, [""], text[0])


def _attach_names(support: Support, method: Method, names: list[str], text: Tensor) -> Support:
    """Name one task's classes from stored text features [N,D], so that no text side is needed."""
    if isinstance(method, TextMethod):
        return replace(support, names=np.array([names]), text=text[None])
    return method.with_names(support, np.array([names])) if method.tags.uses_names else support


def _make_blank_features(method: Method) -> Tensor:
    tensors = itertools.chain(method.parameters(), method.buffers())
    device = next((tensor.device for tensor in tensors), None)
    return torch.zeros(method.measure_features(), device=device)


def _make_support(model: ModelParts) -> Support:
    """Make one task of the model's few-shot classes, each padded to the largest."""
    if not model.shots:
        return make_blank_support(model.method, _make_blank_features(model.method))
    shots = list(model.shots.values())
    most = max(MAX_SUPPORT // (len(shots) * shots[0].shape[1:].numel()), 1)
    if any(len(each) > most for each in shots):
        warn(f"to fit in memory, at most {most} images of each added class are used.")
        shots = [each[:: math.ceil(len(each) / most) or 1] for each in shots]
    novel = enumerate(model.novel_classes, len(model.seen_classes))
    trained = {name: label for label, name in novel if name not in model.removed}
    features = pad_sequence(shots, batch_first=True)
    counts = torch.tensor([len(each) for each in shots], device=features.device)
    mask = torch.arange(features.shape[1], device=features.device) < counts[:, None]
    labels = counts.new_tensor([trained.get(name, -1) for name in model.shots])
    support = Support(features[None], mask[None], labels[None])
    if not model.method.tags.uses_names:
        return support
    named = find_names(model.examples, model.shots, model.method.backbone.dim)
    return _attach_names(support, model.method, *named)


def _calibrate_beside_seen(
    model: ModelParts, favour: float, support: Support
) -> tuple[Tensor, Tensor]:
    """Return the scale and the bias [columns] by which few-shot and seen classes compete."""
    counts, trained = support.mask[0].sum(1), support.classes[0] >= 0
    scale, bias = model.calibration.beside_seen.at(counts)
    # Training has already set its own novel classes against the seen ones.
    scale, bias = scale.masked_fill(trained, model.calibration.seen), bias.masked_fill(trained, 0)
    seen, added = model.seen_classes if model.kept_seen_classes else (), set(model.added_classes)
    priors = [math.log(favour) * (name in added) for name in (*seen, *(model.shots or [""]))]
    scale = F.pad(scale, (len(seen), 0), value=model.calibration.seen)
    return scale, F.pad(bias, (len(seen), 0)) + bias.new_tensor(priors)
