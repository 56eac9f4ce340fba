"""Episodes for methods that learn from a stream, or for tasks of any size."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PositiveInt, WrapValidator

from fsl_core.episodes.episodes import Episodes, Shots
from fsl_core.episodes.sampler import Draw


def _allow_zero(shots: Any, validate: Callable[[Any], Shots]) -> Shots:
    return 0 if shots == 0 else validate(shots)


class Streams(Episodes):
    """Episodes whose queries come in random order, for a method that is told each label in turn."""

    name = "streams"

    class Options(Episodes.Options):
        shots: Annotated[Shots, WrapValidator(_allow_zero)] = 0
        """Images of each class that are known before the stream starts, or a list to draw from."""

    def draw(self, step: int) -> Draw:
        generator = self.generator(step)
        draw = self.episodes(generator, self.options)
        return replace(draw, query=generator.permuted(draw.query, axis=1))

    @classmethod
    def shot_counts(cls, options: Options) -> list[int]:
        """A stream's queries become shots in turn, so it trains for each count on the way."""
        starts = super().shot_counts(options) or [0]
        return sorted({start + told for start in starts for told in range(options.queries)} - {0})


class MixedEpisodes(Episodes):
    """Episodes whose ways and shots are drawn anew at each step, up to `ways` and `shots`."""

    name = "mixed_episodes"

    class Options(Episodes.Options):
        shots: Shots = 1
        """The most support images of each class, or a list of the counts to draw from."""
        least_ways: int = Field(2, ge=2)
        """The fewest classes in a task, unless `ways` is lower."""
        least_shots: PositiveInt = 1
        """The fewest shots, unless `shots` is lower."""

    options: Options

    def draw(self, step: int) -> Draw:
        options, generator = self.options, self.generator(step)

        def between(least: int, most: int) -> int:
            return int(generator.integers(min(least, most), most, endpoint=True))

        ways, shots = between(options.least_ways, options.ways), options.shots
        if not isinstance(shots, list):
            shots = between(options.least_shots, shots)
        return self.episodes(generator, options.changed(ways=ways, shots=shots))

    @classmethod
    def shot_counts(cls, options: Options) -> list[int]:
        if isinstance(options.shots, list):
            return options.shots
        return list(range(min(options.least_shots, options.shots), options.shots + 1))
