"""The values that a search may give a setting: a range of numbers, or a list of choices."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import ValidationError, model_validator

from fsl_core.components.options import Options
from fsl_core.errors import UserError
from fsl_core.recipe.load import explain_mistake
from fsl_core.runs.sweeps.grid import list_values

SECTIONS = ("method", "stages", "backbone", "preprocess")
"""What may be tuned. The other sections decide the test, and would be tuned to make it easy."""
DIGITS = 3
"""Values are rounded before they are tried, so that a paper can print the very one."""
EDGE, OUTER_PART = 0.1, 1 / 3
FORMS = "a list of choices, such as [1, 2, 4], or a range, such as {low: 1e-4, high: 1, log: true}"


class Range(Options):
    """The numbers from `low` to `high`."""

    low: float
    high: float
    log: bool = False
    """Whether they are spread evenly by their logarithm."""
    integer: bool = False
    """Whether they are whole. That is so by itself for a setting that is a whole number."""

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError("needs a low that is under its high.")
        if self.log and self.low <= 0:
            raise ValueError("needs a low above 0, as it has log: true.")
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise ValueError("needs whole numbers for low and high.")
        return self

    def __contains__(self, value: Any) -> bool:
        return is_number(value) and bool(self.low <= value <= self.high)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    @property
    def extremes(self) -> list[Any]:
        return [self.round(self.low), self.round(self.high)]

    def at(self, place: float) -> Any:
        """Return the value at a `place` from 0 to 1."""
        if self.log:
            return self.round(self.low * (self.high / self.low) ** place)
        return self.round(self.low + place * (self.high - self.low))

    def round(self, value: float) -> float:
        if self.integer:
            return round(value)
        # A narrow range far from 0 needs more digits.
        more = math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))
        return min(max(float(f"{value:.{DIGITS + max(round(more), 0)}g}"), self.low), self.high)

    def find_edge(self, best: Any, tried: list[Any]) -> float | None:
        """Return the end that `best` is close to, or that nothing was tried closer to."""
        scale = math.log if self.log else float
        if not is_number(best) or (self.log and best <= 0):
            return None
        place = (scale(best) - scale(self.low)) / (scale(self.high) - scale(self.low))
        numbers = list(filter(is_number, tried))
        for end, distance, furthest in ((self.low, place, min), (self.high, 1 - place, max)):
            if distance < (OUTER_PART if best == furthest(numbers) else EDGE):
                return end
        return None


@dataclass(frozen=True)
class Choices:
    """Some values of any kind."""

    extremes: list[Any]
    """All of them."""

    def __contains__(self, value: Any) -> bool:
        return value in self.extremes

    def plain(self) -> list[Any]:
        return self.extremes

    def at(self, place: float) -> Any:
        """Return the value at a `place` from 0 to 1."""
        return self.extremes[min(int(place * len(self.extremes)), len(self.extremes) - 1)]

    def find_edge(self, best: Any, tried: list[Any]) -> float | None:
        """Return `best` if it is the least or the greatest of several numbers."""
        values = self.extremes
        is_ordered = len(values) > 1 and all(map(is_number, values))
        return best if is_ordered and best in (min(values), max(values)) else None


Space = dict[str, Range | Choices]
"""By a setting's dotted name."""


def read_space(given: Mapping[str, Any], origin: str) -> Space:
    """Validate a search space, or raise with every problem. `origin` says who wrote it."""
    space, problems = {}, []
    for name, values in given.items():
        try:
            space[name] = _read_values(name, values)
        except UserError as error:
            problems += [f"{origin}: {each}" for each in error.problems]
    if problems:
        raise UserError(*problems)
    return space


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _read_values(name: str, values: Any) -> Range | Choices:
    if name.partition(".")[0] not in SECTIONS:
        raise UserError(f"{name} can't be tuned. Choose settings of {', '.join(SECTIONS)}.")
    if isinstance(values, Mapping):
        try:
            return Range.model_validate(values)
        except ValidationError as error:
            mistakes = (each | {"loc": (name, *each["loc"])} for each in error.errors())
            raise UserError(*(explain_mistake(each)[1] for each in mistakes)) from None
    if isinstance(values, str) or not isinstance(values, Iterable) or not list_values(values):
        raise UserError(f"{name} needs {FORMS}.")
    listed = list_values(values)
    return Choices([each for place, each in enumerate(listed) if each not in listed[:place]])
