"""Three optimisers of our own choosing, and all of timm's."""

from typing import Any, Self

import torch

from fsl_core import Optimizer, Stage, UserError

Groups = list[dict[str, Any]]
TIMM = "timm/"


class Sgd(Optimizer):
    """SGD with Nesterov momentum."""

    name = "sgd"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        momentum, decay = stage.momentum, stage.weight_decay
        return torch.optim.SGD(
            groups, stage.lr, momentum, weight_decay=decay, nesterov=momentum > 0
        )


class AdamW(Optimizer):
    """AdamW, whose weight decay is decoupled. Plain Adam is `timm/adam`."""

    name = "adamw"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        betas = (stage.momentum, 0.999)
        return torch.optim.AdamW(groups, stage.lr, betas, weight_decay=stage.weight_decay)


class Muon(Optimizer):
    """Muon, at Adam's scale.

    It orthogonalises the step of every matrix and convolution, the first and the head included.
    Biases and norms take NAdamW steps, with the stage's `momentum` as β₁.
    """

    name = "muon"

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        # timm's, since torch's takes no convolution.
        muon: torch.optim.Optimizer = _timm().Muon(
            groups,
            stage.lr,
            momentum=stage.momentum,
            weight_decay=stage.weight_decay,
            nesterov=True,
            betas=(stage.momentum, 0.95),
        )
        return muon


class TimmOptimizer(Optimizer):
    """Any of timm's: give its name, such as `lamb`, or else such as `timm/adam`."""

    name = "timm"

    class Options(Optimizer.Options):
        arguments: dict[str, Any] = {}
        """For its constructor, such as `betas`. The stage's `momentum` doesn't set those."""

    options: Options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        known = name.removeprefix(TIMM) in _timm().list_optimizers()
        return type(cls.__name__, (cls,), {"name": name}) if known else None

    def build(self, groups: Groups, stage: Stage) -> torch.optim.Optimizer:
        name = self.name.removeprefix(TIMM)
        if name == TimmOptimizer.name:
            raise UserError("name timm's optimizer itself, such as lamb.")
        if _timm().get_optimizer_info(name).second_order:
            raise UserError(f"{name} needs second derivatives, which a stage doesn't compute.")
        shared: dict[str, Any] = {
            "lr": stage.lr,
            "weight_decay": stage.weight_decay,
            "momentum": stage.momentum,
        }
        try:
            return _timm().create_optimizer_v2(groups, name, **shared | self.options.arguments)  # type: ignore[no-any-return]
        except (AssertionError, ImportError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"timm can't make {name}: {error}") from error


def _timm() -> Any:
    """On first use, since it imports torch's compiler, which `fsl predict` can do without."""
    import timm.optim

    return timm.optim
