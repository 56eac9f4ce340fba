"""A model for `mlflow models serve`: the ONNX file, and the little code that feeds it."""

import inspect
import os
import re
import shutil
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from fsl_core.data import decode, deep
from fsl_core.export.onnx_file import export_onnx
from fsl_core.files import atomic
from fsl_core.model.model import Model
from fsl_core.model.photos import PathLike
from fsl_core.model.storage import refuse_existing

REQUIREMENTS = ("mlflow", "numpy", "onnxruntime", "pillow")
READERS = ("imagecodecs", "pillow-heif", "pydicom", "tifffile")
STAND_INS = "from fsl_deep import *\nPreprocess, UserError = object, ValueError\n"
"""For the decoder's imports from fsl. It needs the others only for paths, and is given bytes."""


def export_mlflow(model: Model, folder: PathLike) -> None:
    """Write a new folder, which needs neither fsl nor torch, and has no pickle."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import Array, Object, Property

    refuse_existing(Path(folder))
    with (
        tempfile.TemporaryDirectory() as name,
        atomic(Path(folder).resolve()) as partial,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*input example")  # the signature says it all
        parts = Path(name)
        export_onnx(model, parts / "model.onnx", familiarity=bool(model.scaling.known))
        shutil.copy(Path(__file__).with_name("served.py"), parts / "fsl_served.py")
        (parts / "fsl_decode.py").write_text(_standalone_decoder(), encoding="utf-8")
        shutil.copy(deep.__file__, parts / "fsl_deep.py")
        guess = Object(
            [Property("label", DataType.string), Property("probability", DataType.double)]
        )
        outputs = [
            ColSpec("string", "label"),
            ColSpec("double", "probability"),
            ColSpec(Array(guess), "top"),
        ]
        outputs += [ColSpec("double", "familiarity")] * bool(model.scaling.known)
        outputs += [ColSpec("string", "rejected", required=False)]
        settings = [
            ParamSpec("top", "long", 3),
            *(ParamSpec(n, "double", 0.0) for n in ("threshold", "reject")),
        ]
        mlflow.pyfunc.save_model(
            partial,
            loader_module="fsl_served",
            data_path=str(parts / "model.onnx"),
            code_paths=[str(path) for path in sorted(parts.glob("*.py"))],
            signature=ModelSignature(
                Schema([ColSpec("binary", "image")]), Schema(list(outputs)), ParamSchema(settings)
            ),
            pip_requirements=[pin for name in REQUIREMENTS + READERS if (pin := _pinned(name))],
        )


def _standalone_decoder() -> str:
    """Our own decoder, so that a server sees the very pixels that `fsl predict` does."""
    source, imports = inspect.getsource(decode), r"(?m)(^from fsl_core\..*\n)+"
    return re.sub(imports, STAND_INS, source)


def _pinned(package: str) -> str | None:
    try:
        return f"{package}=={version(package)}"
    except PackageNotFoundError:  # some readers are optional
        return None
