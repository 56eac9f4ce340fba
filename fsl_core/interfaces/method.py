"""The method interface."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fsl_core import renamed
from fsl_core.components.component import Component
from fsl_core.errors import UserError
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.tags import Tags
from fsl_core.interfaces.task import Batch, ClassCounts, Examples, Support
from fsl_core.ops import cross_entropy

PRETRAIN = "pretrain"
META = "meta"


class Method(Component, nn.Module, ABC):
    """A few-shot classifier. `adapt` and `score` are all that a new one must define.

    A task's state is the value that `adapt` returns, never an attribute. A query's scores must
    not depend on other tasks, nor on other queries unless it is tagged transductive. A method
    that has many-shot weights keeps them as `self.head = self.new_head()`, which then starts from
    the head of pre-training.
    """

    kind = "method"
    stages: ClassVar[dict[str, dict[str, Any]]] = {
        META: {"sampler": {"name": "episodes", "ways": 20, "queries": 5}}
    }
    """The objectives that `loss` knows, each with the defaults of a stage that trains it.

    Unless `pretrain` is among them, that stage trains a linear head, the same for every method.
    """
    tags = Tags(generalized=False, scores_unknowns=False)
    """Declare what differs from `Tags()`. What is left open is filled in."""
    _declared: ClassVar[Tags] = Tags()

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        for name in renamed.METHOD_MEMBERS.keys() & vars(cls):
            raise UserError(f"{cls.__name__}.{name} is gone. Write {renamed.METHOD_MEMBERS[name]}.")
        cls._declared = vars(cls).get("tags", cls._declared)
        defined = {
            "generalized": cls.score_seen is not Method.score_seen,
            "scores_unknowns": cls.score_unknown is not Method.score_unknown,
        }
        left_open = {tag: defined[tag] for tag in defined if getattr(cls._declared, tag) is None}
        cls.tags = replace(cls._declared, **left_open)

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options)
        self.backbone = backbone
        self.counts = counts

    def encode(self, images: Tensor) -> Tensor:
        """Normalised images [B,C,H,W] → features [B,...], whatever the task."""
        features: Tensor = self.backbone(images) if self.tags.cacheable else images
        return features

    @abstractmethod
    def adapt(self, support: Support) -> Any:
        """The state of each task, such as its prototypes."""

    @abstractmethod
    def score(self, state: Any, query: Tensor) -> Tensor:
        """Features [T,Q,...] → scores for the task's classes [T,Q,N]."""

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        """Features [T,Q,...] → seen classes' scores [T,Q,S]. Generalized methods define it."""
        raise NotImplementedError(f"{self.name} has no classifier for seen classes")

    def score_all(self, state: Any, query: Tensor) -> Tensor:
        """Scores [T,Q,S+N] where all classes compete at once, as in a saved classifier."""
        return torch.cat([self.score_seen(state, query), self.score(state, query)], -1)

    def score_unknown(self, state: Any, query: Tensor) -> Tensor:
        """Features [T,Q,...] → [T,Q], higher for a query likelier to be of none of the classes."""
        raise NotImplementedError(f"{self.name} has no score for unknown queries")

    def loss(self, batch: Batch) -> Any:
        """By default, the cross-entropy of each task's queries among its N classes.

        Return one number as a tensor, or a mapping of names to those, which are added and logged.
        """
        return cross_entropy(self.score(self.adapt(batch.support), batch.query), batch.targets)

    def begin(self, objective: str, examples: Examples) -> None:
        """Called before each stage that trains this method, to initialise from data."""

    def after_step(self, step: int) -> None:
        """Called after each optimiser step, counted from 1, with no gradient being recorded."""

    def prepare(self, examples: Examples) -> None:
        """Called after training, and before validation that scores seen classes, to fit buffers."""

    def may_augment(self, labels: Tensor) -> Tensor | None:
        """[B]: which training images the stage's augmentation applies to. None means all."""
        return None

    def diagnose(self, state: Any, support: Support) -> dict[str, Tensor]:
        """Figures about `adapt` to report beside the metrics, each [T] in [0, 1]."""
        return {}

    @property
    def seen_scores_depend_on_task(self) -> bool:
        """If false, `score_seen` ignores the state, and the evaluator calls it once an image."""
        return False

    @classmethod
    def trains(cls, objective: str, options: Any) -> bool:
        """Whether, with these options, a stage of `objective` has work. If not, it is skipped."""
        return objective in cls.stages

    def new_head(self) -> nn.Linear:
        return nn.Linear(self.backbone.dim, self.counts.seen, bias=False)
