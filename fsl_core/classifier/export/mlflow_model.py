"""A model for `mlflow models serve`: the ONNX file, and the little code that feeds it."""

import contextlib
import importlib
import os
import shutil
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from fsl_core.classifier.export.agreement import Agreement
from fsl_core.classifier.export.onnx_file import export_onnx
from fsl_core.data.io import bit_depth, dicom, opening, pixels
from fsl_core.data.io.pictures import Pictures
from fsl_core.files import atomic, refuse_existing
from fsl_core.model.model import Model
from fsl_core.model.photos import PathLike

REQUIRED = {"mlflow": "mlflow", "numpy": "numpy", "onnxruntime": "onnxruntime", "pillow": "PIL"}
"""Each package's module, which knows its version even if `onnxruntime-gpu`, say, installed it."""
READERS = ("imagecodecs", "pillow-heif", "pydicom", "tifffile")
DECODER = (pixels, opening, bit_depth, dicom)
"""Copied as they are, so that a server sees the very pixels that `fsl predict` does."""


def export_mlflow(
    model: Model, folder: PathLike, *, int8: bool = False, photos: Pictures | None = None
) -> Agreement | None:
    """Write an MLflow model, which needs neither fsl nor torch, and has no pickle.

    Args:
        model: The model to export.
        folder: A new folder.
        int8: Store the backbone's weights in 8 bits, for a quarter of the size. It needs `photos`.
        photos: Images on which to compare the exported answers with the model's.

    Returns:
        How the answers for `photos` agree, if any were given.
    """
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
        agreement = export_onnx(
            model,
            parts / "model.onnx",
            familiarity=bool(model.calibration.known),
            int8=int8,
            photos=photos,
        )
        shutil.copy(Path(__file__).with_name("served.py"), parts / "fsl_served.py")
        (decoder := parts / "fsl_decoder").mkdir()
        (decoder / "__init__.py").touch()
        for module in DECODER:
            shutil.copy(str(module.__file__), decoder)
        guess = [Property("label", DataType.string), Property("probability", DataType.double)]
        outputs = [
            ColSpec("string", "label"),
            ColSpec("double", "probability"),
            ColSpec(Array(Object(guess)), "top"),
            ColSpec("double", "familiarity", required=False),
            ColSpec("string", "rejected", required=False),
        ]
        limits = [ParamSpec(name, "double", 0.0) for name in ("threshold", "reject")]
        settings = ParamSchema([ParamSpec("top", "long", 3), *limits])
        image = Schema([ColSpec("binary", "image")])
        mlflow.pyfunc.save_model(
            partial,
            loader_module="fsl_served",
            data_path=str(parts / "model.onnx"),
            code_paths=[str(parts / "fsl_served.py"), str(decoder)],
            signature=ModelSignature(image, Schema(list(outputs)), settings),
            pip_requirements=_list_requirements(),
        )
    return agreement


def _list_requirements() -> list[str]:
    pins = [
        f"{package}=={importlib.import_module(module).__version__}"
        for package, module in REQUIRED.items()
    ]
    for package in READERS:
        with contextlib.suppress(PackageNotFoundError):  # some readers are optional
            pins.append(f"{package}=={version(package)}")
    return pins
