"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray 2016), for wide layers on a CPU.

A tile of m×m outputs takes (m+2)² products for each pair of channels, in place of 9m². torch's
own float32 kernels don't do this, and a CPU is bound by those products.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""Where the polynomials are evaluated. These keep the error near 1e-5 of the output's deviation."""
TILES = (4, 5, 6)
MIN_CHANNELS, MIN_PIXELS = 128, 1024
"""With fewer channels, or fewer pixels in the batch, the transforms cost more than they save."""
MIN_CHANNELS_IN_BFLOAT16 = 512
"""Winograd needs float32. That beats bfloat16 only in training so wide a layer, without AMX."""


class Conv3x3(nn.Conv2d):
    """A padded convolution with no bias, which takes the faster way to the same result."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if not self._is_winograd_faster(input):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return winograd(input.float(), self.weight)

    def _is_winograd_faster(self, maps: Tensor) -> bool:
        if not isinstance(maps, Tensor) or torch.compiler.is_compiling():
            return False  # a graph that is being recorded keeps the plain operation
        if not maps.is_cpu or self.weight.dtype != torch.float32:
            return False
        if torch.is_autocast_enabled("cpu") and not (
            torch.is_grad_enabled()
            and self.out_channels >= MIN_CHANNELS_IN_BFLOAT16
            and not torch.cpu._is_amx_tile_supported()
        ):
            return False
        batch, channels, height, width = maps.shape
        return height == width and channels >= MIN_CHANNELS and batch * width**2 >= MIN_PIXELS


def winograd(maps: Tensor, weight: Tensor) -> Tensor:
    """Square maps [B,C,S,S] and a kernel [K,C,3,3] → [B,K,S,S], channels-last."""
    outputs, channels = weight.shape[:2]
    into, kernel, back = (torch.from_numpy(m).to(maps.dtype) for m in _transforms(maps.shape[-1]))
    points, tiles, _ = into.shape
    filters = (kernel @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, outputs, channels)
    pieces = []
    # A piece has about as many tiles as a filter has rows, so that both stay in the cache.
    for piece in maps.permute(0, 2, 3, 1).split(max(outputs // tiles**2, 1)):
        tiled = _on_both_axes(into.flatten(0, 1), piece)
        tiled = tiled.view(-1, points, tiles, points, tiles, channels).permute(1, 3, 0, 2, 4, 5)
        products = _linear(tiled.reshape(points**2, -1, channels), filters)
        products = products.view(points, points, -1, tiles, tiles, outputs)
        products = products.permute(2, 0, 3, 1, 4, 5).flatten(3, 4).flatten(1, 2)
        pieces.append(_on_both_axes(back.flatten(1), products))
    return torch.cat(pieces).permute(0, 3, 1, 2)


def _linear(inputs: Tensor, weights: Tensor) -> Tensor:
    """[P,n,C], [P,K,C] → [P,n,K]"""
    outputs: Tensor = _Linear.apply(inputs, weights)
    return outputs


class _Linear(torch.autograd.Function):
    """Its gradient has the weights' layout, where torch's would have to be transposed."""

    @staticmethod
    def forward(inputs: Tensor, weights: Tensor) -> Tensor:
        # torch gives float32 products to MKL, which on AMD's processors leaves AVX-512 unused.
        has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
        has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
        if not (has_avx512 and has_onednn and inputs.dtype == torch.float32):
            return inputs @ weights.mT
        linear, pairs = torch.ops.mkldnn._linear_pointwise, zip(inputs, weights, strict=True)
        return torch.stack([linear(*pair, None, "none", [], "") for pair in pairs])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (inputs, weights), needed = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _linear(gradient, weights.mT) if needed[0] else None,
            _linear(gradient.mT, inputs.mT) if needed[1] else None,
        )

    @staticmethod
    def vmap(info: Any, axes: Any, *factors: Tensor) -> tuple[Tensor, int]:
        inputs, weights = (
            each.expand(info.batch_size, -1, -1, -1) if axis is None else each.movedim(axis, 0)
            for each, axis in zip(factors, axes, strict=True)
        )
        return inputs @ weights.mT, 0


def _on_both_axes(matrix: Tensor, maps: Tensor) -> Tensor:
    """[R,S], [B,S,S,C] → [B,R,R,C]"""
    batch, side, _, channels = maps.shape
    rows = matrix.expand(batch, -1, -1).bmm(maps.flatten(2)).view(-1, side, channels)
    return matrix.expand(len(rows), -1, -1).bmm(rows).view(batch, len(matrix), -1, channels)


@cache
def _transforms(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For n points and T tiles a side: the input's [n,T,S], the kernel's [n²,9] and the output's
    [S,n,T]. The first and last also pad, cut into tiles and put them together again."""
    tile = min(TILES, key=lambda m: math.ceil(side / m) * (m + 2))
    points, tiles = tile + 2, math.ceil(side / tile)

    def evaluation(terms: int) -> np.ndarray:
        """A polynomial's coefficients → its values at the points, and at infinity."""
        return np.vstack([np.vander(POINTS[: points - 1], terms, True), np.eye(terms)[-1]])

    into = np.zeros((points, tiles, tiles * tile + 2))
    back = np.zeros((tiles * tile, points, tiles))
    for place, start in enumerate(range(0, side, tile)):
        into[:, place, start : start + points] = np.linalg.inv(evaluation(points)).T
        back[start : start + tile, :, place] = evaluation(tile).T
    return into[..., 1 : side + 1].copy(), np.kron(evaluation(3), evaluation(3)), back[:side]
