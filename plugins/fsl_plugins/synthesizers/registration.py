"""GCR's registration (Li et al. 2019, Eq. 1), and its use for classes with no global vector."""

import copy
from dataclasses import replace

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from fsl_core import Support, Synthesis, Synthesizer, ops
from fsl_plugins.synthesizers.sample_synthesis import SampleSynthesis, SynthesisOptions


class RegistrationOptions(SynthesisOptions):
    width: PositiveInt = 512
    """The size of the registration module's embeddings θ and φ."""
    squared: bool = False
    """Use squared distances, as the released code does."""


class Registrar(nn.Module):
    """Compares samples with global vectors: −‖θ(f) − φ(g)‖."""

    def __init__(self, options: RegistrationOptions, dim: int) -> None:
        super().__init__()
        self.squared = options.squared
        linear = nn.Linear(dim, options.width, bias=False)
        self.theta = nn.Sequential(linear, nn.BatchNorm1d(options.width), nn.ReLU())
        # Separate, but equal at first, so a class registers with its own vector from the start.
        self.phi = copy.deepcopy(self.theta)

    def forward(self, samples: Tensor, vectors: Tensor) -> Tensor:
        """[...,L,D], [...,C,D] → [...,L,C]"""
        return self.closeness(embed(self.theta, samples), embed(self.phi, vectors))

    def closeness(self, points: Tensor, centres: Tensor) -> Tensor:
        squared = ops.squared_distance(points, centres)
        return -squared if self.squared else -squared.clamp(min=1e-6).sqrt()


def embed(layers: nn.Module, vectors: Tensor) -> Tensor:
    """Layers with batch norm, on vectors [...,D]."""
    embedded: Tensor = layers(vectors.flatten(0, -2))
    return embedded.view(*vectors.shape[:-1], -1)


class Registration(Synthesizer):
    """w = V·G, where G is the seen weights and the task's class means, and V registers with G.

    A class's shots are compared with every global vector, in a learned embedding. A softmax of
    those likenesses mixes the vectors. The mixture is the class's weight vector.

    Li et al. 2019, "Few-Shot Learning with Global Class Representations".
    https://arxiv.org/abs/1908.05257
    Its use for classes that have no global vector is ours.
    """

    name = "registration"

    class Options(RegistrationOptions, Synthesizer.Options):
        pass

    def __init__(self, options: Options, dim: int, n_seen: int) -> None:
        super().__init__(options, dim, n_seen)
        self.synthesis, self.registrar = SampleSynthesis(options, dim), Registrar(options, dim)

    def forward(self, support: Support, seen: Tensor, visible: Tensor) -> Synthesis:
        # Weights and features differ in length, so both go on the unit sphere.
        support, seen = replace(support, features=ops.unit(support.features)), ops.unit(seen)
        means, registrar = ops.unit(support.mean()), self.registrar
        tasks, ways, _ = means.shape
        episodic = embed(registrar.theta, ops.unit(self.synthesis(support)))
        keys = registrar.phi(torch.cat([means.flatten(0, 1), seen]))  # tasks share the seen ones
        to_means = registrar.closeness(episodic, keys[: tasks * ways].view(tasks, ways, -1))
        to_seen = registrar.closeness(episodic, keys[tasks * ways :])
        closeness = torch.cat([to_means, to_seen.masked_fill(~visible[:, None], -torch.inf)], -1)
        shares = closeness.softmax(-1)
        own = torch.arange(ways, device=means.device).expand(tasks, -1)
        weights = shares[..., :ways] @ means + shares[..., ways:] @ seen
        return Synthesis(weights, loss=ops.cross_entropy(closeness, own))
