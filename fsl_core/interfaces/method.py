"""The method interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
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

    Everything is batched: T tasks, N ways, K shots, Q queries, S seen classes, D features.

    A task's state is the value that `adapt` returns, never an attribute. A query's scores must
    not depend on other tasks, nor on other queries unless the method is tagged transductive. A
    method that has many-shot weights keeps them as `self.head = self.new_head()`, which then
    starts from the head of pre-training.

    Args:
        options: An instance of the class's `Options`.
        backbone: The method's own backbone, with its weights loaded. The method may change it.
        counts: How many classes the method is trained on.

    Example:
        >>> import torch
        >>> class NearestMean(Method):
        ...     name = "nearest_mean"
        ...     stages = {}  # no meta-training
        ...
        ...     def adapt(self, support):
        ...         return support.mean()  # prototypes [T,N,D]
        ...
        ...     def score(self, state, query):
        ...         return -ops.squared_distance(query, state)
        >>> method = build(NearestMean, "conv4").method
        >>> shots = torch.eye(3).view(1, 3, 1, 3)  # one 3-way 1-shot task
        >>> query = torch.tensor([[[0.1, 0.0, 0.9]]])
        >>> method.score(method.adapt(Support.of(shots)), query).argmax(-1).tolist()
        [[2]]
    """

    kind = "method"
    stages: ClassVar[dict[str, dict[str, Any]]] = {
        META: {"sampler": {"name": "episodes", "ways": 20, "queries": 5}}
    }
    """The objectives that `loss` knows, each with the defaults of a stage that trains it.

    Unless `pretrain` is among them, that stage trains a linear head, the same for every method.
    """
    search_space: ClassVar[dict[str, Any]] = {
        "stages.meta.lr": {"low": 1e-5, "high": 0.3, "log": True}
    }
    """What `fsl tune` tries: by a setting's dotted name, a range or a list of choices.

    `stages.meta` stands for any stage that trains the method with that objective.
    """
    tags = Tags(generalized=False, scores_unknowns=False)
    """What kind of method it is. Declare what differs from `Tags()`; the rest is filled in."""
    seen_scores_depend_on_task: bool = False
    """Set it if `score_seen` uses the state. Otherwise the evaluator calls that once an image.

    It is no tag, since it may depend on the options, as on a synthesizer that adapts seen weights.
    """
    works_untrained: bool = False
    """Set it if the method's random parts start as almost no change, as a small residual does.

    Otherwise a run that neither trains nor loads them warns, and one that tests a checkpoint stops.
    """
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
        """Turn images into the features that the other hooks are given, whatever the task.

        Args:
            images: Normalised images [B,C,H,W].

        Returns:
            Features [B,...]: by default the backbone's [B,D], or the images themselves if the
            method isn't tagged `cacheable`.
        """
        features: Tensor = self.backbone(images) if self.tags.cacheable else images
        return features

    def measure_features(self) -> torch.Size:
        """Find the shape of one image's features, as `encode` makes them.

        Returns:
            Their shape, without the batch axis.
        """
        if type(self).encode is Method.encode and self.tags.cacheable:  # spares a pass
            return torch.Size([self.backbone.dim])
        return self.backbone.output_shape(self.encode)

    def with_names(self, support: Support, names: np.ndarray) -> Support:
        """Give a support set its classes' names. It is called if the method is tagged `uses_names`.

        Args:
            support: The shots of T tasks.
            names: Each class's readable name [T,N].

        Returns:
            The support set that `adapt` is given.
        """
        return replace(support, names=names)

    @abstractmethod
    def adapt(self, support: Support) -> Any:
        """Learn each task's classes from their shots.

        Args:
            support: The labelled shots of T tasks, with features [T,N,K,...].

        Returns:
            The tasks' state, such as prototypes [T,N,D]. It may be any value.
        """

    @abstractmethod
    def score(self, state: Any, query: Tensor) -> Tensor:
        """Score each query against its task's classes.

        Args:
            state: What `adapt` returned.
            query: The queries' features [T,Q,...].

        Returns:
            Scores [T,Q,N], higher for a likelier class.
        """

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        """Score each query against the seen classes. Defining this makes a method generalized.

        Args:
            state: What `adapt` returned. To use it, set `seen_scores_depend_on_task`.
            query: The queries' features [T,Q,...].

        Returns:
            Scores [T,Q,S], on the scale of those of `score`.
        """
        raise NotImplementedError(f"{self.name} has no classifier for seen classes")

    def score_all(self, state: Any, query: Tensor) -> Tensor:
        """Score each query where all classes compete at once, as in a saved classifier.

        Args:
            state: What `adapt` returned.
            query: The queries' features [T,Q,...].

        Returns:
            Scores [T,Q,S+N], seen classes first. By default, `score_seen` beside `score`.
        """
        return torch.cat([self.score_seen(state, query), self.score(state, query)], -1)

    def score_unknown(self, state: Any, query: Tensor) -> Tensor:
        """Score how likely each query is to be of none of its task's classes.

        Args:
            state: What `adapt` returned.
            query: The queries' features [T,Q,...].

        Returns:
            Scores [T,Q], higher for a query that is likelier to be unknown.
        """
        raise NotImplementedError(f"{self.name} has no score for unknown queries")

    def loss(self, batch: Batch) -> Any:
        """Compute a training step's loss: by default, the queries' cross-entropy under `score`.

        Args:
            batch: The step's shots, queries and labels.

        Returns:
            One number as a tensor, or a mapping of names to those, which are added and logged.
        """
        return cross_entropy(self.score(self.adapt(batch.support), batch.query), batch.targets)

    def begin(self, objective: str, examples: Examples) -> None:
        """Initialise from data. It is called before each stage that trains this method.

        Args:
            objective: Which of the method's `stages` is about to be trained.
            examples: Gives the features and labels of training images.
        """

    def after_step(self, step: int) -> None:
        """Act after each optimiser step, as for a moving average. No gradient is recorded.

        Args:
            step: The step that was just taken, counted from 1.
        """

    def prepare(self, examples: Examples) -> None:
        """Fit buffers, such as the seen classes' means, to the trained backbone.

        It is called after training, and before any validation that scores seen classes.

        Args:
            examples: Gives the features and labels of training images.
        """

    def may_augment(self, labels: Tensor) -> Tensor | None:
        """Choose the training images that the stage's augmentation applies to.

        Args:
            labels: The images' labels [B], among all training classes.

        Returns:
            A mask [B], or None for all the images.
        """
        return None

    def diagnose(self, state: Any, support: Support) -> dict[str, Tensor]:
        """Measure something about `adapt`, to be reported beside the metrics.

        Args:
            state: What `adapt` returned.
            support: The shots that `adapt` was given.

        Returns:
            By name, a value in [0, 1] for each task: [T].
        """
        return {}

    def read_parts(
        self, parts: dict[str, Tensor], read: Callable[[dict[str, Tensor]], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """Read the method's own parts from someone else's checkpoint.

        Define it if published code has those layers in other shapes.

        Args:
            parts: The tensors that the method learns, besides its backbone's and its head's.
            read: Takes such tensors, in the order in which their layers run, and gives the
                checkpoint's under the same names.

        Returns:
            The checkpoint's tensors, in the names and shapes of `parts`.
        """
        return read(parts)

    @classmethod
    def trains(cls, objective: str, options: Any) -> bool:
        """Tell whether a stage has anything to train. A stage that doesn't is skipped.

        Args:
            objective: The stage's objective, such as `meta`.
            options: The method's options.

        Returns:
            By default, whether `objective` is among the method's `stages`.
        """
        return objective in cls.stages

    def new_head(self) -> nn.Linear:
        """Make a many-shot classifier of the seen classes.

        Returns:
            A linear layer with no bias, whose weight is [S,D].
        """
        return nn.Linear(self.backbone.dim, self.counts.seen, bias=False)
