"""Three optimisers of our own choosing, and all of timm's."""

from typing import Any, Self

import timm.optim
import torch

from fsl_core import Optimizer, Stage, UserError

Groups = list[dict[str, Any]]
TIMM = "timm/"


class Sgd(Optimizer):
    """SGD with Nesterov momentum."""

    name = "sgd"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        momentum, decay = stage.momentum, stage.weight_decay
        nesterov = momentum > 0
        return torch.optim.SGD(groups, stage.lr, momentum, weight_decay=decay, nesterov=nesterov)


class AdamW(Optimizer):
    """AdamW, whose weight decay is decoupled. Plain Adam is `timm/adam`."""

    name = "adamw"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        betas, decay = (stage.momentum, 0.999), stage.weight_decay
        return torch.optim.AdamW(groups, stage.lr, betas, weight_decay=decay, fused=True)


class Muon(Optimizer):
    """Muon, at Adam's scale.

    It orthogonalises the step of every matrix and convolution, the first and the head included.
    Biases and norms take NAdamW steps, with the stage's `momentum` as β₁.
    """

    name = "muon"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        # timm's, since torch's takes no convolution.
        return timm.optim.Muon(
            groups,
            stage.lr,
            momentum=stage.momentum,
            weight_decay=stage.weight_decay,
            nesterov=True,
            betas=(stage.momentum, 0.95),
        )


class TimmOptimizer(Optimizer):
    """Any of timm's: give its name, such as `lamb`, or else such as `timm/adam`."""

    name = "timm"

    class Options(Optimizer.Options):
        arguments: dict[str, Any] = {}
        """The optimiser's own arguments, such as `betas`, which the stage's `momentum` leaves."""

    options: Options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        known = name.removeprefix(TIMM) in timm.optim.list_optimizers()
        return type(cls.__name__, (cls,), {"name": name}) if known else None

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        name = self.name.removeprefix(TIMM)
        if name == TimmOptimizer.name:
            raise UserError("name timm's optimizer itself, such as lamb.")
        if timm.optim.get_optimizer_info(name).second_order:
            raise UserError(f"{name} needs second derivatives, which a stage doesn't compute.")
        shared = stage.model_dump(include={"lr", "weight_decay", "momentum"})
        try:
            return timm.optim.create_optimizer_v2(groups, name, **shared | self.options.arguments)
        except (AssertionError, ImportError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"timm can't make {name}: {error}") from error
