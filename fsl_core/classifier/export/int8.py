"""An ONNX graph's weights in 8 bits.

Activations are left alone. onnxruntime's dynamic quantization scales them by their batch, so that
an answer would depend on the photos given with it.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import onnx

MIN_WEIGHTS = 1024
"""Rounding a smaller tensor would save next to nothing."""


def quantize_weights(graph: "onnx.GraphProto", up_to: str) -> None:
    """Store the weights that compute the value `up_to` as int8, with a scale for each channel."""
    from onnx import TensorProto, helper, numpy_helper

    axes = _find_channel_axes(graph, up_to)
    for tensor in list(graph.initializer):
        name, is_large = tensor.name, np.prod(tensor.dims) >= MIN_WEIGHTS
        if not (name in axes and is_large and tensor.data_type == TensorProto.FLOAT):
            continue
        weights = numpy_helper.to_array(tensor)
        axis = axes[name] % weights.ndim
        largest = np.abs(weights).max(tuple({*range(weights.ndim)} - {axis}), keepdims=True)
        scale = np.where(largest > 0, largest / 127, 1).astype(np.float32)
        inputs = [f"{name}.int8", f"{name}.scale"]
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype("i1"), inputs[0]))
        graph.initializer.append(numpy_helper.from_array(scale.flatten(), inputs[1]))
        graph.node.insert(0, helper.make_node("DequantizeLinear", inputs, [name], axis=axis))


def _find_channel_axes(graph: "onnx.GraphProto", up_to: str) -> dict[str, int]:
    """Find the weights of the layers that lead to `up_to`, and their axes of output channels."""
    axes, needed = {}, {up_to}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            if node.op_type in ("Conv", "Gemm", "MatMul"):
                is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
                axes[node.input[1]] = 0 if node.op_type == "Conv" or is_transposed else -1
    return axes
