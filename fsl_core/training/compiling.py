"""torch.compile where it pays, and the plain function where it fails."""

from collections.abc import Callable

import torch
from torch import Tensor

from fsl_core.console import note, warn

LEAST_IMAGES_TO_REPAY = 3_000_000
"""In a stage on a GPU. An estimate: a minute of compiling, to save a fifth at 10,000 images/s."""


def compiled(encode: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    note("compiling the backbone")
    chosen = torch.compile(encode, dynamic=False)

    def call(images: Tensor) -> Tensor:
        nonlocal chosen
        try:
            return chosen(images)
        except torch._dynamo.exc.TorchDynamoException as error:
            warn_of_failure(error)
            chosen = encode
            return encode(images)

    return call


def warn_of_failure(error: Exception) -> None:
    cause = str(error).partition("\n")[0]
    warn(f"compiling failed, and training goes on without: {cause}")
