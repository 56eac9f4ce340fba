import base64
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from signal import SIGKILL

import numpy as np
import onnx
import pandas as pd
import pytest
import tifffile
from PIL import Image

import fsl_core
from fsl_core import Model, UserError
from fsl_core.classifier.export import mlflow_model
from fsl_core.classifier.export.onnx_file import export_onnx
from fsl_core.classifier.export.served import _load_pyfunc
from fsl_core.data.io import pixels as pixels_module
from fsl_core.data.io.decode import decode
from profiles import swapped_profile
from shapes import SHAPES, draw, exif, save
from support import class_images, write_classes

onnxruntime = pytest.importorskip("onnxruntime")
SAVED = Path(__file__).parents[2] / "stored/cc7bddd/classifier/model"
TURNED = exif((274, 3, 1, b"\6\0\0\0"))
NEWER = SAVED.parents[2] / "490db7b/classifier/model"
CLASSES = {"ant": 5, "bee": 5, "café, noir": 5, "gnu": 5}


def predicted(fsl, folder, model=SAVED, *options):
    lines = fsl("predict", model, folder, "--json", *options).out.splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The ONNX file of a model that has no familiarity."""
    export_onnx(Model.load(SAVED), path := tmp_path_factory.mktemp("onnx") / "m.onnx")
    return path


def test_onnxruntime_answers_as_predict_does(fsl, tmp_path, exported):
    rows = predicted(fsl, write_classes(tmp_path / "in", CLASSES))
    assert list(exported.parent.iterdir()) == [exported]
    for folder in (Path(fsl_core.__file__).parent, exported.parent, Path(sys.prefix)):
        assert bytes(folder) not in exported.read_bytes()
    session = onnxruntime.InferenceSession(exported)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert tuple(classes) == Model.load(SAVED).classes
    pixels = np.stack([np.array(Image.open(row["path"])) for row in rows])
    for count in (1, len(rows)):
        probabilities, labels = session.run(None, {"pixels": pixels[:count]})
        assert labels.tolist() == [row["label"] for row in rows[:count]]
        expected = [row["probability"] for row in rows[:count]]
        assert probabilities.max(1) == pytest.approx(expected, abs=1e-4)
    again = fsl("export", SAVED, "--out", exported)
    assert again.code == 2 and "already exists" in again.err


def test_a_method_that_cannot_be_traced_is_refused(tmp_path):
    model = Model.load(SAVED)
    score = model.method.score
    model.method.score = lambda state, query: score(state, query) * (2 if query.sum() > 0 else 1)
    with pytest.raises(fsl_core.UserError, match="centred_cosine can't be traced"):
        export_onnx(model, "m.onnx")
    assert not list(tmp_path.iterdir())


@contextmanager
def served(folder, tmp_path):
    """`mlflow models serve`, where importing fsl or torch fails. Yields a function that posts."""
    for name in ("fsl_core", "fsl_plugins", "torch"):
        (tmp_path / "absent" / name).mkdir(parents=True)
        (tmp_path / "absent" / name / "__init__.py").write_text("raise ImportError")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "absent"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", folder, "-p", str(port)]
    server = subprocess.Popen(
        [*command, "--env-manager", "local"], env=environment, start_new_session=True
    )
    opener, url = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
        f"http://127.0.0.1:{port}",
    )

    def post(files, form="dataframe_records", **params):
        texts = [base64.b64encode(each).decode() for each in files]
        rows = {"image": texts} if form == "inputs" else [{"image": text} for text in texts]
        body = {form: rows} | ({"params": params} if params else {})
        headers = {"Content-Type": "application/json"}
        content = json.dumps(body)
        if form == "csv":
            headers, content = {"Content-Type": "text/csv"}, "\n".join(["image", *texts])
        request = urllib.request.Request(f"{url}/invocations", content.encode(), headers)
        with opener.open(request, timeout=120) as reply:
            return json.load(reply)["predictions"]

    try:
        for _ in range(1200):
            assert server.poll() is None, "the server stopped"
            with suppress(OSError), opener.open(f"{url}/ping", timeout=5):
                break
            time.sleep(0.25)
        yield post
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, SIGKILL)
        server.wait()


@pytest.mark.filterwarnings("ignore:.*Any type hint")  # of MLflow's own classes, as it is imported
@pytest.mark.warns("next to nothing to see in 1 image")  # that model puts white behind the icon
@pytest.mark.slow
def test_a_served_mlflow_model_answers_as_predict_does(fsl, tmp_path):
    folder = write_classes(tmp_path / "in", CLASSES)
    photo = np.array(Image.fromarray(class_images("cat", 1)[0]).resize((900, 700)))
    save(np.rot90(photo), folder / "phone.jpg", exif=TURNED)
    tifffile.imwrite(folder / "deep.tif", photo / np.float32(255), photometric="rgb")
    icon = np.dstack([np.full_like(draw("ring"), 255), draw("ring") // 120 * 255])
    save(icon, folder / "icon.png")
    rows = predicted(fsl, folder, NEWER, "--top", 2, "--threshold", 0.6, "--reject", 0.3)
    assert {row["rejected"] for row in rows} == {None, "doubtful", "unfamiliar"}
    assert fsl("export", NEWER, "--format", "mlflow", "--out", "exported").code == 0
    shared = b"".join(file.read_bytes() for file in Path("exported").rglob("*") if file.is_file())
    for private in (tempfile.gettempdir(), sys.prefix, Path(fsl_core.__file__).parent):
        assert os.fsencode(private) not in shared
    assert not list(Path("exported").rglob("*.pkl"))
    files = [Path(row["path"]).read_bytes() for row in rows]
    with served(Path("exported").rename("moved"), tmp_path) as post:
        answers = post(files, top=2, threshold=0.6, reject=0.3)
        for count in (1, 2):
            plain = post(files[:count])
            assert post(files[:count], "instances") == post(files[:count], "inputs") == plain
            assert post(files[:count], "csv") == plain
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post([b"not an image"])
        assert refusal.value.code == 400 and b"row 0" in refusal.value.read()
    for answer, row in zip(answers, rows, strict=True):
        assert answer.pop("top") == [pytest.approx(each, abs=1e-4) for each in row.pop("top")]
        assert answer["probability"] == pytest.approx(row["probability"], abs=1e-4)
        assert answer | {"path": row["path"]} == pytest.approx(row, abs=1e-3)


def test_a_model_without_familiarity_is_served_too(fsl, tmp_path, exported, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsl_decoder.pixels", pixels_module)
    rows, model = predicted(fsl, write_classes(tmp_path / "in", CLASSES)), _load_pyfunc(exported)
    files = pd.DataFrame({"image": [Path(row["path"]).read_bytes() for row in rows]})
    answers = model.predict(files).to_dict("records")
    with pytest.raises(Exception, match="no familiarity"):
        model.predict(files, {"reject": 0.1})
    assert [each["label"] for each in answers] == [row["label"] for row in rows]
    assert [each["familiarity"] for each in answers] == [None] * len(rows)
    expected = [row["probability"] for row in rows]
    assert [each["probability"] for each in answers] == pytest.approx(expected, abs=1e-4)


def test_onnx_has_familiarity_and_an_embedding(fsl):
    assert fsl("export", NEWER, "--familiarity", "--embedding", "--out", "m.onnx").code == 0
    pixels, model = class_images("bee", 4), Model.load(NEWER)
    _, _, familiarity, embedding = onnxruntime.InferenceSession("m.onnx").run(
        None, {"pixels": pixels}
    )
    assert familiarity == pytest.approx([e.familiarity for e in model.predict(pixels)], abs=1e-3)
    assert embedding == pytest.approx(model.embed(pixels), abs=1e-4)
    assert [each.version for each in onnx.load("m.onnx").opset_import] == [18]


def test_a_caller_that_unpacks_two_outputs_gets_two(fsl, exported):
    outputs = onnxruntime.InferenceSession(exported).get_outputs()
    assert [each.name for each in outputs] == ["probabilities", "label"]
    refused = fsl("export", SAVED, "--familiarity", "--out", "old.onnx")
    assert refused.code == 2 and "familiarity" in refused.err


@pytest.mark.parametrize("square", ["crop", "stretch", "pad"])
def test_the_manuals_snippet_answers_as_predict_does(square, exported):
    """Only the metadata of a file says how to make its pixels, so one graph serves each way."""
    graph, model = onnx.load(exported), Model.load(SAVED)
    metadata = {each.key: each.value for each in graph.metadata_props}
    preprocess, changes = model.architecture.preprocess, {"square": square, "to_srgb": True}
    stored = json.loads(metadata["preprocess"])
    assert stored == preprocess.model_dump(mode="json") | {"side": preprocess.side}
    onnx.helper.set_model_props(graph, metadata | {"preprocess": json.dumps(stored | changes)})
    onnx.save(graph, "larger.onnx")
    preprocess = model.method.backbone.preprocess = preprocess.changed(**changes)
    photo = np.dstack([draw(shape, 20) for shape in SHAPES[3:]])[:, :44].repeat(3, 0).repeat(2, 1)
    save(np.rot90(photo), "inbox/photo.jpg", exif=TURNED, icc_profile=swapped_profile())
    manual = (Path(__file__).parents[3] / "docs/photos/export.md").read_text("utf-8")
    (snippet,) = re.findall(r"```python\n(import io\n.*?)```", manual, re.S)
    exec(snippet, found := {})
    expected = decode(Path("inbox/photo.jpg"), preprocess, "")
    assert np.abs(found["pixels"][0].astype(int) - expected).max() <= 1
    (answer,) = model.predict("inbox/photo.jpg")
    assert found["labels"].tolist() == [answer.label]
    assert found["probabilities"].max() == pytest.approx(answer.probability, abs=1e-3)


def test_a_served_model_needs_its_runtime_whatever_installed_it(monkeypatch):
    def absent(package):
        raise PackageNotFoundError(package)

    monkeypatch.setattr(mlflow_model, "version", absent)
    pins = dict(pin.split("==") for pin in mlflow_model._list_requirements())
    assert pins.keys() == {"mlflow", "numpy", "onnxruntime", "pillow"}
    assert pins["onnxruntime"] == onnxruntime.__version__


def test_a_model_too_large_for_one_file_is_refused(monkeypatch):
    monkeypatch.setattr("fsl_core.classifier.export.onnx_file.MAX_BYTES", 1000)
    with pytest.raises(UserError, match="one ONNX file holds"):
        export_onnx(Model.load(NEWER), "m.onnx")
