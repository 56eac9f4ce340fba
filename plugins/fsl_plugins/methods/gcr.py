"""Few-shot learning with global class representations (Li et al. 2019)."""

from typing import Literal, NamedTuple

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from fsl_core import Backbone, Batch, ClassCounts, Examples, Method, Support, Tags, ops
from fsl_plugins.methods.common.descent import take_steps
from fsl_plugins.synthesizers.registration import Registrar, RegistrationOptions, embed
from fsl_plugins.synthesizers.sample_synthesis import SampleSynthesis

EPISODES = {"name": "episodes", "ways": 20, "queries": 5}


class Registered(NamedTuple):
    centres: Tensor
    """ξ [T,N,D], which queries are compared with."""
    vectors: Tensor
    """[T,N,D]: each class's own global vector."""
    choices: Tensor | None = None
    """[T,N]: the global vector that each class registered with."""


class Gcr(Method):
    """A global vector for every base and novel class. It trains on the novel classes' shots.

    Every base and novel class has a learned global vector. In an episode, each class's shots are
    registered with those vectors, and queries are classified by the vectors that were picked. The
    novel classes' shots take part in training, and samples are synthesized to make up for their
    small number.

    Li et al. 2019, "Few-Shot Learning with Global Class Representations".
    https://arxiv.org/abs/1908.05257
    """

    name = "gcr"
    cite = "Li et al. 2019, Few-Shot Learning with Global Class Representations"
    tags = Tags(trains_on_novel=True)
    stages = {
        "hallucinator": {"sampler": EPISODES, "freeze": ["backbone"]},
        "meta": {"sampler": EPISODES},
    }
    search_space = Method.search_space | {
        "stages.meta.lr_scale.vectors": {"low": 1, "high": 100, "log": True},
    }

    class Options(RegistrationOptions, Method.Options):
        registration: Literal["soft", "argmax", "none"] = "soft"
        """How a class selects its global vector. `none` uses its episodic representation."""
        generalized: Literal["registration", "nearest"] = "registration"
        """How a query is tested against all classes. The released code takes the nearest vector."""
        reduction: Literal["sum", "mean"] = "mean"
        """How an episode's losses combine. `sum` is the paper's Eq. 6, and needs a far lower lr."""
        later_steps: NonNegativeInt = 20
        """Gradient steps on the global vector of a class that is added after training."""
        later_lr: PositiveFloat = 0.1
        """The learning rate for the global vector of a class that is added after training."""
        augment_base: bool = True
        """Also augment the base classes' images. The paper names only the novel ones."""

    options: Options
    initialised: Tensor

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.registers = options.registration != "none"
        self.synthesis = SampleSynthesis(options, backbone.dim)
        self.registrar = Registrar(options, backbone.dim).requires_grad_(self.registers)
        self.vectors = nn.Parameter(torch.zeros(counts.total, backbone.dim), self.registers)
        self.register_buffer("initialised", torch.tensor(False))

    @classmethod
    def trains(cls, objective: str, options: Options) -> bool:
        hallucinates = options.augment and options.hallucinations > 0
        return hallucinates if objective == "hallucinator" else objective in cls.stages

    def begin(self, objective: str, examples: Examples) -> None:
        if objective == "meta" and self.registers:
            self.prepare(examples)

    def prepare(self, examples: Examples) -> None:
        """Global vectors start as class means and, without registration, stay so."""
        if not (self.registers and self.initialised):
            self.vectors.data = ops.class_means(*examples(None), self.counts.total)
            self.initialised.fill_(True)

    def may_augment(self, labels: Tensor) -> Tensor | None:
        novel, base = self.options.augment, self.options.augment_base
        return None if novel and base else torch.where(labels < self.counts.seen, base, novel)

    def loss(self, batch: Batch) -> Tensor:
        """Algorithm 1. The hallucinator is pre-trained on base classes that play novel ones."""
        support, targets = batch.support, batch.targets
        if batch.objective == "hallucinator":
            return self._query_loss(self.synthesis.enlarge(support).mean(), batch.query, targets)
        is_novel = (support.classes >= self.counts.seen)[..., None]
        episodic = torch.where(is_novel, self.synthesis(support), support.mean())
        if not self.registers:
            return self._query_loss(episodic, batch.query, targets)
        closeness = self.registrar(episodic, self.vectors)
        query_loss = self._query_loss(self._select(closeness), batch.query, targets)
        return self._reduce(closeness, support.classes) + query_loss

    def adapt(self, support: Support) -> Registered:
        episodic = self.synthesis(support)
        if not self.registers:
            return Registered(episodic, episodic)
        closeness, is_new = self.registrar(episodic, self.vectors), (support.classes < 0)[..., None]
        centres, vectors = self._select(closeness), self.vectors[support.classes]
        if is_new.any():
            added = self._learn_vectors(support)
            centres, vectors = added.where(is_new, centres), added.where(is_new, vectors)
        return Registered(centres, vectors, closeness.argmax(-1))

    def score(self, state: Registered, query: Tensor) -> Tensor:
        return self.registrar.closeness(query, state.centres)

    def score_seen(self, state: Registered, query: Tensor) -> Tensor:
        return self.registrar.closeness(query, self.vectors[: self.counts.seen])

    def score_all(self, state: Registered, query: Tensor) -> Tensor:
        """Section 3.4: the registration module is itself a classifier of all classes."""
        by_registration = self.registers and self.options.generalized == "registration"
        compare = self.registrar if by_registration else self.registrar.closeness
        seen = self.vectors[: self.counts.seen]
        return torch.cat([compare(query, seen), compare(query, state.vectors)], -1)

    def diagnose(self, state: Registered, support: Support) -> dict[str, Tensor]:
        if state.choices is None or (support.classes < 0).any():
            return {}
        return {"registration_acc": (state.choices == support.classes).float().mean(1)}

    def _select(self, closeness: Tensor) -> Tensor:
        """ξ = V·G: [T,N,C] → [T,N,D]."""
        if self.options.registration == "argmax":
            return self.vectors[closeness.argmax(-1)]
        return closeness.softmax(-1) @ self.vectors

    def _query_loss(self, centres: Tensor, query: Tensor, targets: Tensor) -> Tensor:
        return self._reduce(self.registrar.closeness(query, centres), targets)

    def _reduce(self, scores: Tensor, targets: Tensor) -> Tensor:
        mean = ops.cross_entropy(scores, targets)
        if self.options.reduction == "mean":
            return mean
        return mean * (targets >= 0).sum() / len(targets)

    def _learn_vectors(self, support: Support) -> Tensor:
        """Section 4.3.2: new global vectors [T,N,D] descend their samples' registration loss."""
        registrar, samples = self.registrar, self.synthesis.enlarge(support)
        points = embed(registrar.theta, samples.features.flatten(1, 2)).detach()
        old = registrar.closeness(points, registrar.phi(self.vectors)).logsumexp(-1).detach()
        _, targets, _ = samples.flat()
        shares = (samples.mask / samples.mask.sum(2, keepdim=True)).flatten(1)
        is_old, means = (support.classes >= 0)[:, None], support.mean().detach()
        shares = shares.masked_fill(is_old[:, 0, targets], 0)

        def loss(vectors: Tensor) -> Tensor:
            new = registrar.closeness(points, embed(registrar.phi, vectors))
            own = new.take_along_dim(targets[None, :, None], -1)[..., 0]
            rivals = torch.cat([old[..., None], new.masked_fill(is_old, -torch.inf)], -1)
            return (shares * (rivals.logsumexp(-1) - own)).sum()

        (vectors,) = take_steps([means], loss, self.options.later_lr, self.options.later_steps)
        return vectors.detach()
