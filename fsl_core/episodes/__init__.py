"""Samplers: seeded indices, and nothing else."""

from fsl_core.components.component import Component
from fsl_core.components.hooks import hookimpl
from fsl_core.episodes.batches import Batches
from fsl_core.episodes.dirichlet import Dirichlet
from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.varied import MixedEpisodes, Streams


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Batches, Dirichlet, Episodes, MixedEpisodes, Streams]
