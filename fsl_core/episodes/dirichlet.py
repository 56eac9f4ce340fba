"""Tasks whose classes have uneven shares of the queries (Veilleux et al. 2021)."""

import numpy as np
from pydantic import PositiveFloat

from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Draw


class Dirichlet(Episodes):
    """Episodes with as many queries in all, shared among the classes by a Dirichlet draw."""

    name = "dirichlet"

    class Options(Episodes.Options):
        concentration: PositiveFloat = 2.0
        """The Dirichlet distribution's parameter. The smaller, the more imbalanced the classes."""

    options: Options

    def draw(self, step: int) -> Draw:
        """A class with too few images for its share gives all that it has."""
        options, generator = self.options, self.generator(step)
        total, smallest = options.ways * options.queries, self._counts.min()
        most = max(min(total, int(smallest - np.max(options.shots))), options.queries)
        full = self.episodes(generator, options.changed(queries=most))
        own, further = np.split(full.query, [options.ways * most], 1)
        shares = generator.dirichlet([options.concentration] * options.ways, options.tasks)
        counts = np.diff((shares.cumsum(1) * total).round(), prepend=0)
        kept = (np.arange(most) < counts[..., None]).reshape(own.shape)
        first = np.argsort(~kept, axis=1, kind="stable")[:, :total]
        own = np.take_along_axis(np.where(kept, own, -1), first, 1)
        return Draw(full.classes, full.support, np.hstack([own, further]))
