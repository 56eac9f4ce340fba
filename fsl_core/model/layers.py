"""A state dict as layers: what its names, shapes and order say of the network's structure."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import torch

from fsl_core.weights import Weights

ROLES = {
    "weight": "weight|kernel|gamma",
    "bias": "bias|beta",
    "mean": "running_mean|moving_mean",
    "variance": "running_var|moving_variance",
    "count": "num_batches_tracked",
}
"""What a layer's tensors are called, in the order in which `state_dict` lists them."""
TENSOR_NAME = re.compile(rf"(.*?)[._/]*(?:{'|'.join(f'(?P<{r}>{n})' for r, n in ROLES.items())})")
KIND = re.compile(r"(conv(olution)?|(batch_?)?norm|bn)(2d|s\b)?|\bc(?=\d|$)|_")
"""The part of a name that only tells a convolution from its batch norm."""
NUMBER = re.compile(r"(?<!\d)\d{1,3}(?!\d)|(?<=[._])[a-d](?![a-z\d])")
"""What counts layers in a name, as in `layer2.0.conv1` and `conv_b`."""


@dataclass(eq=False)
class Layer:
    """The tensors of one module, or one tensor that stands alone, such as a class token."""

    name: str
    tensors: dict[str, str] = field(default_factory=dict)
    """Each tensor's full name, by its key in `ROLES`."""
    shape: tuple[int, ...] = ()
    """The shape of its weight."""

    @property
    def is_batch_norm(self) -> bool:
        return "mean" in self.tensors

    @property
    def kind(self) -> str:
        """Describe it, such as `convolution 64×3×3×3`. Layers of one kind can stand for another."""
        noun = {1: "vector", 2: "linear layer", 4: "convolution"}.get(len(self.shape), "tensor")
        size = "×".join(map(str, self.shape))
        return f"{'batch norm' if self.is_batch_norm else noun} {size}".rstrip()

    def feeds(self, norm: Self) -> bool:
        """Tell whether `norm` is a batch norm that could take this layer's output."""
        return norm.is_batch_norm and len(self.shape) > 1 and self.shape[0] == norm.shape[0]


Pairs = dict[Layer, Layer]
"""For each convolution or linear layer that has one, its batch norm."""


def list_layers(weights: Weights) -> list[Layer]:
    """Group tensors into layers, in the order in which they come.

    A module that the network holds under two names counts once.
    """
    places = {(t.data_ptr(), t.shape): name for name, t in reversed(weights.items())}
    first = set(places.values())
    weights = {name: tensor for name, tensor in weights.items() if name in first}
    matches = {name: TENSOR_NAME.fullmatch(name) for name in weights}
    if not any(matches.values()):
        return _split_by_shape(weights)
    layers: dict[str, Layer] = {}
    for name, match in matches.items():
        module, role = (match[1], str(match.lastgroup)) if match else (name, "weight")
        layer = layers.setdefault(module, Layer(module))
        layer.tensors[role] = name
        if role == "weight" or (role != "count" and not layer.shape):
            layer.shape = tuple(weights[name].shape)
    return [layer for layer in layers.values() if layer.tensors.keys() != {"count"}]


def _split_by_shape(weights: Weights) -> list[Layer]:
    """Group tensors whose names say nothing: a weight, perhaps its bias, perhaps a batch norm."""
    runs: list[list[str]] = []
    for name, tensor in weights.items():
        if tensor.ndim > 1 or not runs:
            runs.append([name])
        elif torch.is_floating_point(tensor):
            runs[-1].append(name)
    layers = []
    for run in runs:
        for names in (run[:-4], run[-4:]) if len(run) in (5, 6) else (run,):
            shape = tuple(weights[names[0]].shape)
            layers.append(Layer(names[0], dict(zip(ROLES, names, strict=False)), shape))
    return layers


def has_state_dict_order(layers: Iterable[Layer], weights: Weights) -> bool:
    """Tell whether the tensors are still in the order of a `state_dict`, and weren't sorted."""
    names = [each.tensors[role] for each in layers for role in ROLES if role in each.tensors]
    listed = set(names)
    return names == [name for name in weights if name in listed]


def pair_by_order(layers: list[Layer]) -> Pairs:
    """Give each batch norm to the layer just before it."""
    return {layer: norm for layer, norm in pairwise(layers) if layer.feeds(norm)}


def pair_by_name(layers: list[Layer]) -> Pairs:
    """Give each batch norm to a layer, as `bn2` to `conv2`, or as `block.1` to `block.0`."""
    keys = {layer: _split_numbers(KIND.sub("", layer.name.lower())) for layer in layers}
    pairs: Pairs = {}
    for step in (0, 1, None):  # at last, to the only layer of its width that is left
        free = defaultdict(list)
        for layer in (each for each in layers if each not in pairs and len(each.shape) > 1):
            free[None if step is None else keys[layer]].append(layer)
        taken = set(pairs.values())
        for norm in (each for each in layers if each.is_batch_norm and each not in taken):
            words, numbers = keys[norm]
            before = (*numbers[:-1], *(last - (step or 0) for last in numbers[-1:]))
            found = [e for e in free[None if step is None else (words, before)] if e.feeds(norm)]
            if len(found) == 1 and found[0] not in pairs:
                pairs[found[0]] = norm
    return pairs


def sort_by_number(layers: list[Layer]) -> list[Layer] | None:
    """Sort layers whose names differ only in their numbers. For other names, return None."""
    keys = {layer: _split_numbers(layer.name) for layer in layers}
    if len({words for words, _ in keys.values()}) > 1 or len(set(keys.values())) < len(keys):
        return None
    return sorted(layers, key=keys.__getitem__)


def _split_numbers(name: str) -> tuple[str, tuple[int, ...]]:
    """`layer2.0.conv_b` → `layer#.#.conv_#`, and (2, 0, 11)."""
    numbers = (int(each, 10 if each.isdigit() else 16) for each in NUMBER.findall(name))
    return NUMBER.sub("#", name), tuple(numbers)
