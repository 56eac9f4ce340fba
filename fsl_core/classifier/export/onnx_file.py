"""A model as one ONNX file: pixels in, probabilities and class names out."""

import contextlib
import copy
import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from fsl_core.classifier.export.agreement import Agreement, Reference
from fsl_core.classifier.export.int8 import quantize_weights
from fsl_core.classifier.export.merged import merge_adapter
from fsl_core.data.io.pictures import Pictures
from fsl_core.errors import RunError, UserError
from fsl_core.files import atomic, refuse_existing
from fsl_core.model.calibration import NO_FAMILIARITY
from fsl_core.model.model import Model
from fsl_core.model.photos import PathLike
from fsl_core.runtime import Runtime

if TYPE_CHECKING:
    import onnx

EXPORT_FORMAT, OPSET = 2, 18
TOLERANCE = 0.01
"""Of a probability. Rounding stays far below it."""
MAX_BYTES = 2**31 - 2**24
"""Of tensors in one file: a protocol buffer ends at 2 GiB."""


class Pipeline(nn.Module):
    """uint8 pixels [B,side,side,C] → probabilities [B,classes], and the other `outputs`."""

    def __init__(self, model: Model, outputs: list[str]) -> None:
        super().__init__()
        self.preprocess, self.classifier = model.architecture.preprocess, model.classifier
        self.outputs = outputs

    def forward(self, pixels: Tensor) -> tuple[Any, ...]:
        features = self.classifier.method.encode(self.preprocess.apply(pixels))
        probabilities, familiarity = self.classifier.answer(features)
        found = {"probabilities": probabilities, "familiarity": familiarity, "embedding": features}
        return tuple(found[name] for name in self.outputs)


def export_onnx(
    model: Model,
    path: PathLike,
    *,
    embedding: bool = False,
    familiarity: bool = False,
    int8: bool = False,
    photos: Pictures | None = None,
) -> Agreement | None:
    """Write a model as one ONNX file, once onnxruntime has given its own probabilities from it.

    Its outputs are `probabilities` and `label`. The gallery is left out, and a LoRA is merged.

    Args:
        model: The model to export.
        path: A new file.
        embedding: Add the output `embedding`, the image's features.
        familiarity: Add the output `familiarity`.
        int8: Store the backbone's weights in 8 bits, for a quarter of the size. It needs `photos`.
        photos: Images, in any form that `Model.predict` takes, on which to compare the file's
            answers with the model's. They need no labels.

    Returns:
        How the answers for `photos` agree, if any were given.
    """
    if int8 and photos is None:
        raise UserError(
            "int8 may change answers, so it is checked on your photos. Give some that the model "
            "didn't learn from, with or without labels: --photos FOLDER."
        )
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError("export needs the `onnx` extra: pip install onnx onnxruntime onnxscript")
    if model.method.tags.transductive:
        raise UserError(
            f"{model.method.name} is transductive: its answers would depend on what else is in a "
            "batch, so it isn't exported. Give it an inductive one with `fsl eval RUN method=NAME`."
        )
    model.classifier.refuse_lone_class()
    if familiarity and not model.calibration.known:
        raise UserError(NO_FAMILIARITY)
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a new file, such as {path / 'model.onnx'}.")
    refuse_existing(path)
    adapted, model = model, merge_adapter(model)
    if (size := sum(each.nbytes for each in model.method.state_dict().values())) > MAX_BYTES:
        raise UserError(
            f"the model's tensors take {size / 1e9:.1f} GB, and one ONNX file holds 2.1 GB. "
            "Fit it with a smaller backbone, or use `fsl predict`."
        )
    reference = None if photos is None else Reference.of(adapted, photos)
    outputs = ["probabilities", *["familiarity"] * familiarity, "embedding"]
    pipeline, preprocess = Pipeline(_on_cpu(model), outputs).eval(), model.architecture.preprocess
    shape = (3, preprocess.side, preprocess.side, preprocess.channels)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    with torch.no_grad():
        expected = pipeline(pixels)[0]  # first, so that tracing fills no cache with its stand-ins
    graph = _trace(pipeline, pixels[:2])
    _add_names(graph, model)
    if not embedding:
        graph.graph.output.pop()  # its name stays, and marks the backbone's end
    _check(graph.SerializeToString(), pixels, expected)
    if int8:
        quantize_weights(graph.graph, up_to="embedding")
    content = graph.SerializeToString()
    agreement = reference.compare(content) if reference else None
    with atomic(path) as partial:
        partial.write_bytes(content)
    return agreement


def _on_cpu(model: Model) -> Model:
    if not model.runtime.on_gpu:
        return model
    examples = replace(model.examples, features=model.examples.features.cpu())
    method, runtime = copy.deepcopy(model.method).cpu(), Runtime.choose("cpu", alone=True)
    return replace(model, method=method, examples=examples, runtime=runtime)


def _trace(pipeline: Pipeline, pixels: Tensor) -> "onnx.ModelProto":
    try:
        with torch.no_grad(), _quiet():
            program = torch.onnx.export(
                pipeline,
                (pixels,),
                input_names=["pixels"],
                output_names=pipeline.outputs,
                opset_version=OPSET,
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(
            f"{pipeline.classifier.method.name} can't be traced for export: {cause} "
            "Use `fsl predict`, or Model.predict, instead."
        ) from error
    assert program is not None
    # Values are named after their operations, and SigLIP and CLIP have one called `embedding`.
    traced = program.model.graph
    for value in (*traced.initializers.values(), *(v for node in traced for v in node.outputs)):
        if value.name in pipeline.outputs and not value.is_graph_output():
            value.name = f"inner_{value.name}"
    graph: onnx.ModelProto = program.model_proto
    # The exporter notes the source file of every operation, with this machine's paths.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info):
        part.ClearField("metadata_props")
    return graph


def _add_names(graph: "onnx.ModelProto", model: Model) -> None:
    """Add the output `label`, and metadata with the classes and how to make the input."""
    from onnx import TensorProto, helper

    # A name that came from a folder needn't be valid text, as ONNX's strings must.
    names = [name.encode(errors="backslashreplace") for name in model.classes]
    table = TensorProto(name="class_names", data_type=TensorProto.STRING, string_data=names)
    table.dims.append(len(names))
    graph.graph.initializer.append(table)
    best = helper.make_node("ArgMax", ["probabilities"], ["best_class"], axis=1, keepdims=0)
    name = helper.make_node("Gather", ["class_names", "best_class"], ["label"])
    graph.graph.node.extend([best, name])
    label = helper.make_tensor_value_info("label", TensorProto.STRING, ["batch"])
    graph.graph.output.insert(1, label)
    preprocess = model.architecture.preprocess
    pixels = dict(preprocess) | {"side": preprocess.side}
    metadata = {"format": EXPORT_FORMAT, "classes": model.classes, "preprocess": pixels}
    helper.set_model_props(graph, {key: json.dumps(value) for key, value in metadata.items()})


def _check(content: bytes, pixels: Tensor, expected: Tensor) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run(["probabilities"], {"pixels": pixels.numpy()})
    if not (difference := np.abs(found - expected.numpy()).max()) <= TOLERANCE:
        raise RunError(
            f"the exported model's probabilities differ from the original's by {difference:.2g}, "
            "so it was not written."
        )


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns and logs about its own workings, which a user can't act on."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
