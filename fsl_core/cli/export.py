from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    onnx = "onnx"
    mlflow = "mlflow"


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model's or a run's folder.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A new ONNX file, or MLflow folder.")],
    kind: Annotated[Format, typer.Option("--format", help="What to write.")] = Format.onnx,
) -> None:
    """Write a model that runs without fsl or torch."""
    from fsl_core.export.mlflow_model import export_mlflow
    from fsl_core.export.onnx_file import export_onnx
    from fsl_core.model.model import Model

    export = export_onnx if kind is Format.onnx else export_mlflow
    export(Model.load(model, device="cpu"), out)
    print(f"The {kind} model is in {out}")
