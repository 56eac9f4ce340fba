"""N-way K-shot episodes."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PlainValidator, PositiveInt, TypeAdapter

from fsl_core.data.split import Indices, Split, small_classes
from fsl_core.episodes.sampler import Draw, Sampler
from fsl_core.errors import UserError, counted

MAX_VECTORISED_PICKS = 48
ONE_COUNT = TypeAdapter[int](PositiveInt)
SEVERAL_COUNTS = TypeAdapter[list[int]](Annotated[list[PositiveInt], Field(min_length=1)])


def _validate_shots(shots: Any) -> int | list[int]:
    """Give each set of shot counts one spelling, so that equal stages have equal keys."""
    if not isinstance(shots, list | tuple):
        return ONE_COUNT.validate_python(shots)
    counts = sorted(set(SEVERAL_COUNTS.validate_python(shots)))
    return counts if len(counts) > 1 else counts[0]


Shots = Annotated[int | list[int], PlainValidator(_validate_shots)]


class Episodes(Sampler):
    """Tasks of N classes with K shots each. No image is both a shot and a query of its class.

    Args:
        options: An instance of the class's `Options`.
        labels: The label of each image that can be drawn [M].
        seed: Numbers that, with the step, decide every draw.

    Example:
        >>> import numpy as np
        >>> labels = np.repeat(np.arange(10), 20)  # 10 classes of 20 images
        >>> sampler = Episodes(Episodes.Options(ways=5, shots=2, queries=3), labels, seed=[0])
        >>> draw = sampler.draw(0)
        >>> draw.support.shape, draw.query.shape
        ((1, 5, 2), (1, 15))
    """

    name = "episodes"

    class Options(Sampler.Options):
        ways: int = Field(5, ge=2)
        """Classes in a task."""
        shots: Shots = 1
        """Support images of each class. From a list, such as `[1, 5]`, each step draws one."""
        queries: NonNegativeInt = 5
        """Query images of each class."""
        seen_queries: NonNegativeInt = 0
        """Further queries, drawn uniformly from all images."""
        tasks: PositiveInt = 1
        """Tasks in a step."""

    options: Options

    def __init__(self, options: Options, labels: Indices, seed: Sequence[int]) -> None:
        super().__init__(options, labels, seed)
        self._classes, self._counts = np.unique(labels, return_counts=True)
        self._starts = self._counts.cumsum() - self._counts
        self._by_class = np.argsort(labels, kind="stable")

    def draw(self, step: int) -> Draw:
        """Draw a step's episodes, with the sampler's own options.

        Args:
            step: The step, counted from 0.

        Returns:
            The tasks, as `episodes` gives them.
        """
        return self.episodes(self.generator(step), self.options)

    def episodes(self, generator: np.random.Generator, options: Options) -> Draw:
        """Draw episodes with given options. A subclass calls this to vary them by step.

        Args:
            generator: The step's source of randomness, from `generator`.
            options: The ways, shots, queries and tasks to draw.

        Returns:
            The tasks. Their queries come class by class, and any `seen_queries` last.
        """
        self._refuse_too_few(options)
        shots = options.shots
        if isinstance(shots, list):
            shots = int(generator.choice(shots))
        classes = distinct(generator, np.full(options.tasks, len(self._counts)), options.ways)
        picks = distinct(generator, self._counts[classes], shots + options.queries)
        images = self._by_class[self._starts[classes, None] + picks]
        query = images[..., shots:].reshape(options.tasks, -1)
        pools = np.full(options.tasks, len(self.labels))
        query = np.concatenate([query, distinct(generator, pools, options.seen_queries)], 1)
        return Draw(self._classes[classes].astype(np.int64), images[..., :shots], query)

    def _refuse_too_few(self, options: Options) -> None:
        if options.ways > len(self._classes):
            raise UserError(
                f"the sampler {self.name} can't draw {options.ways}-way tasks from "
                f"{counted(len(self._classes), 'class')}."
            )
        needed, smallest = int(np.max(options.shots)) + options.queries, self._counts.argmin()
        if needed > self._counts[smallest] and not self.may_repeat:
            raise UserError(
                f"the sampler {self.name} needs {needed} images of each class, for the shots and "
                f"queries, but class {self._classes[smallest]} has {self._counts[smallest]}."
            )

    @classmethod
    def problems(cls, options: Options, split: Split, setting: str) -> list[str]:
        """Check that the data has enough classes, and enough images of each.

        Args:
            options: The sampler's options.
            split: The images to be drawn from.
            setting: Where the recipe has the options.

        Returns:
            A message for each problem.
        """
        shots = int(np.max(options.shots))
        needed = shots + options.queries
        advice = (
            f"{counted(shots, 'shot')} and {counted(options.queries, 'query')} need "
            f"{needed}. Add images, or lower {setting}.shots and {setting}.queries."
        )
        problems = small_classes(split, needed, advice)
        if len(split.classes) < options.ways:
            problems.append(
                f"the split from {split.origin} has {counted(len(split.classes), 'class')}; "
                f"{options.ways}-way tasks need {options.ways}. Add classes, or lower "
                f"{setting}.ways."
            )
        if not options.queries + options.seen_queries:
            problems.append(f"{setting} draws no queries. Raise {setting}.queries.")
        return problems

    @classmethod
    def smoke_options(cls, options: Options, split: Split) -> dict[str, Any]:
        """Shrink the episodes to at most two tasks of five ways and one query a class.

        Args:
            options: The sampler's options.
            split: The images that they must fit.

        Returns:
            The options to change, by name.
        """
        spare = max(int(split.counts.min()) - min(options.queries, 1), 1)
        return {
            "ways": max(min(options.ways, 5, len(split.classes) - 1), 2),
            "shots": _fit_shots(options.shots, spare),
            "queries": min(options.queries, 1),
            "seen_queries": min(options.seen_queries, 4),
            "tasks": min(options.tasks, 2),
        }


def _fit_shots(shots: int | list[int], limit: int) -> int | list[int]:
    if isinstance(shots, list):
        return _validate_shots([min(count, limit) for count in shots])
    return min(shots, limit)


def distinct(generator: np.random.Generator, sizes: Indices, count: int) -> Indices:
    """Draw `count` different numbers below each of `sizes` [...], in random order: [...,count].

    Where a size is under `count`, as for a novel class's few shots, its numbers repeat evenly.
    """
    limits = np.maximum(sizes, count).ravel()
    if count > MAX_VECTORISED_PICKS:
        picks = np.stack([generator.choice(limit, count, replace=False) for limit in limits])
    else:  # Floyd's algorithm, whose cost doesn't grow with the size of a class
        columns = np.empty((count, len(limits)), np.int64)
        for column in range(count):
            top = limits - count + column
            pick = generator.integers(top + 1)
            columns[column] = np.where((columns[:column] == pick).any(0), top, pick)
        picks = generator.permuted(columns.T, axis=1)
    return np.asarray(picks.reshape(*sizes.shape, count) % sizes[..., None])
