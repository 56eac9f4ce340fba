"""Samplers: seeded indices, and nothing else."""

from fsl_core.episodes.batches import Batches
from fsl_core.episodes.dirichlet import Dirichlet
from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.varied import MixedEpisodes, Streams
from fsl_core.plugins.component import Component
from fsl_core.plugins.hooks import hookimpl


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Batches, Dirichlet, Episodes, MixedEpisodes, Streams]
