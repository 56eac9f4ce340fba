"""Batch norm by the statistics of a task's shots, for methods that adapt the whole network."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal

from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from fsl_core import Method

Statistics = list[tuple[Tensor, Tensor]]
"""The mean [C] and variance [C] of each batch norm, in the order in which they run."""


class Normalising(Method.Options):
    statistics: Literal["shots", "running"] = "shots"
    """Whose mean and variance batch norm uses: the task's shots', or those of a pre-training."""

    def embed_shots(
        self, backbone: nn.Module, parameters: dict[str, Tensor], images: Tensor, kept: Tensor
    ) -> tuple[Tensor, Statistics]:
        """Return features [B,D] of one task's shots, and the statistics of those `kept` [B]."""
        if self.statistics == "running":
            return functional_call(backbone, parameters, images), []
        statistics: Statistics = []

        def measure(maps: Tensor) -> tuple[Tensor, Tensor]:
            def average(values: Tensor) -> Tensor:
                each = values.reshape(*values.shape[:2], -1).mean(2)
                return (each * kept[:, None]).sum(0) / kept.sum()

            mean = average(maps)
            statistics.append((mean, average((maps - _by_channel(mean, maps)).square())))
            return statistics[-1]

        with _BatchNorm(measure):
            return functional_call(backbone, parameters, images), statistics


def embed_queries(
    backbone: nn.Module, parameters: dict[str, Tensor], images: Tensor, statistics: Statistics
) -> Tensor:
    """Return features [B,D] under the shots' `statistics`, so that no query affects another."""
    remaining = iter(statistics)
    with _BatchNorm(lambda _: next(remaining)) if statistics else nullcontext():
        features: Tensor = functional_call(backbone, parameters, images)
    return features


class _BatchNorm(TorchFunctionMode):
    """While it is entered, every batch norm takes its statistics from a function of its input.

    torch's own batch norm can't pass a gradient back through statistics that it is given.
    """

    def __init__(self, find_statistics: Callable[[Tensor], tuple[Tensor, Tensor]]) -> None:
        self.find_statistics = find_statistics

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not F.batch_norm:
            return func(*args, **kwargs or {})
        maps, weight, bias = args[0], kwargs["weight"], kwargs["bias"]
        mean, variance = self.find_statistics(maps)
        scale = (variance + kwargs["eps"]).rsqrt() * (1 if weight is None else weight)
        shift = (0 if bias is None else bias) - mean * scale
        return _by_channel(shift, maps).addcmul(maps, _by_channel(scale, maps))


def _by_channel(values: Tensor, maps: Tensor) -> Tensor:
    return values.view(-1, *[1] * (maps.ndim - 2))
