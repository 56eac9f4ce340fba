"""Any `nn.Module` as a backbone, for work in a notebook."""

import copy
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from fsl_core import Backbone, Preprocess, UserError, digest


class Module(Backbone):
    """A torch module that is given in Python as the backbone. It is copied, with its weights."""

    name = "module"
    takes_channels_last = False  # plain modules often call `view`
    given: ClassVar[nn.Module | None] = None

    def __init__(self, options: Any, preprocess: Preprocess) -> None:
        super().__init__(options, preprocess)
        if self.given is None:
            raise UserError("give the module itself as the backbone, in Python.")
        self.net = copy.deepcopy(self.given)

    @classmethod
    def wrapping(cls, value: object) -> type[Self] | None:
        if not isinstance(value, nn.Module):
            return None
        # The name tells networks apart, so that a saved model opens only with its own.
        name = f"{type(value).__name__.lower()}_{digest(repr(value))[:8]}"
        return type(cls.__name__, (cls,), {"name": name, "given": copy.deepcopy(value).cpu()})

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        layers = cls.given.modules() if cls.given is not None else ()
        channels = next((each.in_channels for each in layers if isinstance(each, nn.Conv2d)), 0)
        return {"preprocess": {"channels": channels}} if channels in (1, 3) else {}

    def network(self) -> nn.Module:
        return self.net

    def forward(self, images: Tensor) -> Tensor:
        return self._output(images).flatten(1)

    def feature_map(self, images: Tensor) -> Tensor:
        output = self._output(images)
        return output if output.ndim == 4 else output.flatten(1)[:, :, None, None]

    def _output(self, images: Tensor) -> Tensor:
        output = self.net(images.contiguous())
        if not torch.is_tensor(output):
            raise UserError(f"the backbone gave a {type(output).__name__}. It must give a tensor.")
        return output
