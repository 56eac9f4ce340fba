"""Episodes for methods that learn from a stream, or for tasks of any size."""

from dataclasses import replace

from pydantic import Field, NonNegativeInt, PositiveInt

from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Draw


class Streams(Episodes):
    """Episodes whose queries come in random order, for a method that is told each label in turn."""

    name, gives_way = "streams", True

    class Options(Episodes.Options):
        shots: NonNegativeInt = 0
        """Images of each class that are known before the stream starts."""

    def draw(self, step: int) -> Draw:
        generator = self.generator(step)
        draw = self.episodes(generator, self.options)
        return replace(draw, query=generator.permuted(draw.query, axis=1))

    @classmethod
    def shot_counts(cls, options: Options) -> list[int]:
        """A stream's queries become shots in turn, so it trains for each count on the way."""
        return list(range(max(options.shots, 1), options.shots + options.queries))


class MixedEpisodes(Episodes):
    """Episodes whose ways and shots are drawn anew at each step, up to `ways` and `shots`."""

    name, gives_way = "mixed_episodes", True

    class Options(Episodes.Options):
        shots: PositiveInt = 1
        """The most support images of each class."""
        least_ways: int = Field(2, ge=2)
        """The fewest classes in a task, unless `ways` is lower."""
        least_shots: PositiveInt = 1
        """The fewest shots, unless `shots` is lower."""

    options: Options

    def draw(self, step: int) -> Draw:
        options, generator = self.options, self.generator(step)
        ways, shots = (
            int(generator.integers(min(least, most), most, endpoint=True))
            for least, most in (
                (options.least_ways, options.ways),
                (options.least_shots, options.shots),
            )
        )
        return self.episodes(generator, options.changed(ways=ways, shots=shots))

    @classmethod
    def shot_counts(cls, options: Options) -> list[int]:
        return list(range(min(options.least_shots, options.shots), options.shots + 1))
