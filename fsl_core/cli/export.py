from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fsl_core.cli.common import ModelArgument, TrustOption, say
from fsl_core.errors import UserError


class Format(StrEnum):
    onnx = "onnx"
    mlflow = "mlflow"


def command(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="PATH", help="A new ONNX file, or MLflow folder.")],
    kind: Annotated[Format, typer.Option("--format", help="What to write.")] = Format.onnx,
    embedding: Annotated[
        bool, typer.Option("--embedding", help="Give the ONNX file that output too.")
    ] = False,
    familiarity: Annotated[
        bool, typer.Option("--familiarity", help="Give the ONNX file that output too.")
    ] = False,
    trust_code: TrustOption = False,
) -> None:
    """Write a model that runs without fsl or torch."""
    from fsl_core.classifier.export.mlflow_model import export_mlflow
    from fsl_core.classifier.export.onnx_file import export_onnx
    from fsl_core.model.model import Model

    if kind is Format.onnx:
        export_onnx(
            Model.load(model, device="cpu", trust_code=trust_code),
            out,
            embedding=embedding,
            familiarity=familiarity,
        )
    elif embedding:
        raise UserError("--embedding is for --format onnx.")
    else:
        export_mlflow(Model.load(model, device="cpu", trust_code=trust_code), out)
    say(f"The {kind} model is in {out}")
