import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from fsl_core import Model, UserError, export_onnx
from fsl_core.classifier.export import onnx_file
from fsl_core.classifier.export.int8 import quantize_weights
from support import write_classes

SAVED = Path(__file__).parents[2] / "stored/490db7b/classifier/model"


@pytest.mark.parametrize(
    ("operation", "options", "shape", "axis"),
    [
        ("MatMul", {}, (40, 50), 1),
        ("Gemm", {"transB": 1}, (50, 40), 0),
        ("Conv", {}, (50, 40, 1), 0),
    ],
)
def test_each_channel_of_the_backbone_is_rounded_by_its_own_scale(operation, options, shape, axis):
    random = np.random.default_rng(0)
    sizes = np.append(np.logspace(-4, 2, 49), 0)
    first = np.moveaxis(np.moveaxis(random.uniform(-1, 1, shape), axis, -1) * sizes, -1, axis)
    weights = {"first": np.float32(first), "head": np.float32(random.normal(size=(50, 50)))}
    x, *outputs = (helper.make_tensor_value_info(name, 1, None) for name in ("x", "features", "y"))
    nodes = [
        helper.make_node(operation, ["x", "first"], ["maps"], **options),
        helper.make_node("Flatten", ["maps"], ["features"]),
        helper.make_node("MatMul", ["features", "head"], ["y"]),
    ]
    tensors = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "test", [x], outputs, tensors)
    quantize_weights(graph, up_to="features")
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    features, y = session.run(None, {"x": np.eye(40, dtype="f4").reshape(40, 40, *shape[2:])})
    error = np.abs(features - np.moveaxis(first, axis, -1).reshape(40, 50)).max(0)
    assert (error <= 1.01 * sizes / 254).all() and (error[:-1] > sizes[:-1] / 1000).all()
    np.testing.assert_allclose(y, features @ weights["head"], atol=1e-3)


def test_the_answers_that_int8_changes_are_counted_and_named(fsl, monkeypatch):
    def round_coarsely(graph, up_to):  # true rounding changes none of so few answers
        quantize_weights(graph, up_to)
        for tensor in (each for each in graph.initializer if each.name.endswith(".int8")):
            values = numpy_helper.to_array(tensor) // 64 * 64
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))

    monkeypatch.setattr(onnx_file, "quantize_weights", round_coarsely)
    monkeypatch.setattr("fsl_core.classifier.export.int8.MIN_WEIGHTS", 100)
    write_classes(Path("in"), {"ant": 3, "bee": 3, "gnu": 3})
    said = fsl("export", SAVED, "--int8", "--photos", "in", "--out", "m.onnx").out
    onnx.checker.check_model("m.onnx")
    rows = list(map(json.loads, fsl("predict", SAVED, "in", "--json").out.splitlines()))
    pixels = np.stack([np.array(Image.open(row["path"])) for row in rows])
    _, labels = onnxruntime.InferenceSession("m.onnx").run(None, {"pixels": pixels})
    changed = [
        row["path"] for row, label in zip(rows, labels, strict=True) if row["label"] != label
    ]
    assert changed and f"Answers changed: {len(changed)} of 9" in said
    assert [line.strip() for line in said.splitlines()[1:-1]] == changed


@pytest.mark.parametrize(
    ("photos", "message"), [(None, "--photos FOLDER"), ([], "no photos"), ("gone", "read.* gone")]
)
def test_int8_isnt_written_unchecked(photos, message):
    with pytest.raises(UserError, match=message):
        export_onnx(Model.load(SAVED), "m.onnx", int8=True, photos=photos)
    assert not list(Path().iterdir())
