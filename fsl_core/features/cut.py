"""Running a network up to one of its layers, or from that layer on, without editing it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from fsl_core.errors import UserError, counted
from fsl_core.interfaces.method import Method


class _Reached(Exception):
    """Ends a forward pass early."""


@dataclass(frozen=True)
class Cut:
    """A layer whose input is all that the rest of a method's `encode` needs of the images."""

    method: Method
    name: str
    stand_in: Tensor
    """What the earlier layers are given when they are to be skipped: no image, or one of NaNs."""

    def before(self, images: Tensor) -> Tensor:
        """Normalised images [B,C,H,W] → the layer's input [B,...]."""
        reached = []

        def stop(layer: nn.Module, inputs: tuple[Any, ...]) -> None:
            reached.append(inputs[0])
            raise _Reached

        with self._entering(stop), suppress(_Reached):
            self.method.encode(images)
        activations: Tensor = reached[0]
        return activations

    def after(self, activations: Tensor) -> Tensor:
        """The layer's input [B,...] → features [B,...]."""
        with self._entering(lambda layer, inputs: (activations, *inputs[1:])):
            return self.method.encode(self.stand_in)

    def _entering(self, hook: Callable[..., Any]) -> Any:
        return self.method.get_submodule(self.name).register_forward_pre_hook(hook)

    @classmethod
    def find(cls, method: Method, frozen: Sequence[str], images: Tensor) -> Self | None:
        """The latest cut with only `frozen` parts before it, tried on a few `images`."""
        with modes(method, frozen):
            candidates = _fixed_inputs(method, frozen, images)
            with torch.no_grad():
                whole = method.eval().encode(images)
                for name, activations in reversed(candidates):
                    # Whatever passes by the layer brings the stand-in's size or its NaNs along.
                    for stand_in in (images[:0], torch.full_like(images[:1], torch.nan)):
                        cut = cls(method, name, stand_in)
                        with suppress(RuntimeError, ValueError, IndexError, AssertionError):
                            if _agree(cut.after(activations.clone()), whole):
                                return cut
        return None


def is_within(name: str, part: str) -> bool:
    """Whether a parameter or module called `name` is `part`, or inside it."""
    return f"{name}.".startswith(f"{part}.")


def is_among(name: str, parts: Sequence[str]) -> bool:
    return any(is_within(name, part) for part in parts)


def before_last_blocks(method: Method, count: int) -> list[str]:
    """The backbone's modules and parameters that come before its last `count` blocks."""
    backbone, blocks = method.backbone, method.backbone.list_blocks()
    if count > len(blocks):
        raise UserError(
            f"last_blocks is {count}, but {backbone.name} has {counted(len(blocks), 'block')}. "
            "Lower it, or name the layers in freeze."
        )
    if count == len(blocks):
        return []
    parts, outputs = [], []

    def note(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        parts.append(name)
        if module is blocks[-count - 1]:
            outputs.append(output)
            raise _Reached

    with modes(method, ()), torch.enable_grad(), ExitStack() as hooks:
        for name, module in backbone.eval().named_modules(prefix="backbone"):
            hooks.enter_context(module.register_forward_hook(partial(note, name)))
        with suppress(_Reached):
            backbone(backbone.blank_image())
        if not (outputs and isinstance(outputs[0], Tensor)):
            raise UserError(f"last_blocks can't divide {backbone.name}. Name its layers in freeze.")
        # Some parameters, such as a transformer's class token, belong to no module that has ended.
        parameters = dict(backbone.named_parameters("backbone"))
        if outputs[0].requires_grad:  # it doesn't if all that learns is a later adapter
            used = torch.autograd.grad(outputs[0].sum(), [*parameters.values()], allow_unused=True)
            parts += [name for name, grad in zip(parameters, used, strict=True) if grad is not None]
    return [part for part in dict.fromkeys(parts) if not is_among(part.rpartition(".")[0], parts)]


def _fixed_inputs(
    method: Method, frozen: Sequence[str], images: Tensor
) -> list[tuple[str, Tensor]]:
    """Layers in the order of a training step, with their inputs, from the first that follows
    something frozen to the first that learns."""
    found: dict[str, Tensor] = {}
    passed: list[str] = []

    def note(name: str, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs and isinstance(inputs[0], Tensor) and passed:
            if inputs[0].requires_grad:
                raise _Reached
            found.setdefault(name, inputs[0].clone())
        if [*module.parameters(False), *module.buffers(False)]:
            if is_among(name, frozen):
                passed.append(name)
            elif not any(module.children()):
                raise _Reached

    with torch.enable_grad(), torch.random.fork_rng([]), ExitStack() as hooks, suppress(_Reached):
        for name, module in method.backbone.named_modules(prefix="backbone"):
            hooks.enter_context(module.register_forward_pre_hook(partial(note, name)))
        method.encode(images)
    return [(name, value) for name, value in found.items() if len(value) == len(images)]


@contextmanager
def modes(method: Method, frozen: Sequence[str]) -> Iterator[None]:
    """For a while, everything trains but what is `frozen`."""
    modes = {module: module.training for module in method.modules()}
    flags = {parameter: parameter.requires_grad for parameter in method.parameters()}
    for name, module in method.named_modules():
        module.training = not is_among(name, frozen)
    for name, parameter in method.named_parameters():
        parameter.requires_grad_(parameter.is_floating_point() and not is_among(name, frozen))
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training
        for parameter, flag in flags.items():
            parameter.requires_grad_(flag)


def _agree(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and bool((first - second).norm() <= 1e-5 * second.norm())
