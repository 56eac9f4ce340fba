"""Giving a method the weights that came before it. It gets a loaded backbone, and may change it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from fsl_core.errors import counted
from fsl_core.features.cut import modes
from fsl_core.interfaces.method import Method

BACKBONE = "backbone."


def load_fitting(module: nn.Module, weights: Mapping[str, Tensor], prefix: str = "") -> set[str]:
    """Load those of `weights` whose name, after `prefix`, and shape fit. Returns their names."""
    own = module.state_dict(prefix=prefix)
    fitting = {name for name, tensor in weights.items() if _fits(name, tensor, own)}
    module.load_state_dict({n.removeprefix(prefix): weights[n] for n in fitting}, strict=False)
    return fitting


def find_lost_tensors(earlier: Method, later: Method, plain: Mapping[str, Tensor]) -> str | None:
    """Say what would be lost if one method's weights went to another.

    Parts that only the earlier method has, such as its head, are left behind on purpose. All that
    makes its features must find a place, and so must a part that both have.

    Args:
        earlier: The method that hands its weights on.
        later: The method that takes them.
        plain: The backbone's tensors before any method changed it, by their names in a method.

    Returns:
        A sentence that names the tensors, or None if none is lost.
    """
    handed, own = earlier.state_dict(), later.state_dict()
    needed = {name for name in handed if name.startswith(BACKBONE) or name in own}
    needed |= _list_encoding_parameters(earlier)
    lost = sorted(n for n in needed if not (_fits(n, handed[n], own) or _fits(n, handed[n], plain)))
    if not lost:
        return None
    return (
        f"{later.name} has no place for {counted(len(lost), 'tensor')} of {earlier.name}, which "
        f"would be lost: {', '.join(lost[:6])}{', ...' if lost[6:] else ''}."
    )


def _fits(name: str, tensor: Tensor, places: Mapping[str, Tensor]) -> bool:
    return name in places and places[name].shape == tensor.shape


def _list_encoding_parameters(method: Method) -> set[str]:
    """Those outside the backbone that `encode` uses, such as an adapter's."""
    others = {
        name: parameter
        for name, parameter in method.named_parameters()
        if parameter.is_floating_point() and not name.startswith(BACKBONE)
    }
    if not others or type(method).encode is Method.encode:
        return set()
    with modes(method, ()), torch.enable_grad():
        features = method.eval().encode(method.backbone.blank_image())
        if not features.requires_grad:
            return set()
        gradients = torch.autograd.grad(features.sum(), list(others.values()), allow_unused=True)
    return {name for name, each in zip(others, gradients, strict=True) if each is not None}
