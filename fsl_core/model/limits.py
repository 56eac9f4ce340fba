"""Limits on what a model.json may ask for, so that a damaged one can't exhaust the machine."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fsl_core.errors import UserError
from fsl_core.model.adapter import count_base_weights
from fsl_core.weights import Weights

MAX_SIZE = 2**24
"""Of any whole number among its options, but for a seed."""
TIMES_STORED, SPARE_VALUES, SPARE_TENSORS = 8, 2**27, 5000
"""Building it may make so many times the values and tensors of its weights, and so many more."""
FACTORIES = (
    torch.arange,
    torch.empty,
    torch.eye,
    torch.full,
    torch.linspace,
    torch.ones,
    torch.rand,
    torch.randn,
    torch.zeros,
)


def check_sizes(value: Any, path: Path, key: str = "architecture") -> None:
    """Refuse options that hold a number over `MAX_SIZE`. `path` and `key` are for the message."""
    if isinstance(value, Mapping | list):
        for name, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            check_sizes(each, path, f"{key}.{name}")
    elif isinstance(value, int) and abs(value) > MAX_SIZE and "seed" not in key:
        raise UserError(f"{path} is damaged: {key} is {value:,}, and the limit is {MAX_SIZE:,}.")


class AllocationLimit(TorchFunctionMode):
    """While it is entered, refuses to make a network far larger than the weights to be loaded."""

    def __init__(self, weights: Weights, path: Path) -> None:
        stored = sum(each.numel() for each in weights.values()) + count_base_weights(weights)
        self.values = TIMES_STORED * stored + SPARE_VALUES
        self.tensors, self.path = TIMES_STORED * len(weights) + SPARE_TENSORS, path

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in FACTORIES:
            self.values -= func(*args, **kwargs | {"device": "meta"}).numel()
            self.tensors -= 1
        if self.values < 0 or self.tensors < 0:
            raise UserError(
                f"{self.path} is damaged: its sizes are over the limit, which is a network "
                f"{TIMES_STORED} times as large as the weights beside it."
            )
        return func(*args, **kwargs)
