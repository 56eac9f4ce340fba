"""Runs an exported ONNX file as an MLflow model. It is copied into each, beside `fsl_decode`."""

import importlib
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
from mlflow.exceptions import MlflowException

BATCH = 16


class Served:
    def __init__(self, path: str) -> None:
        self.decode = importlib.import_module("fsl_decode").decode
        self.session = onnxruntime.InferenceSession(
            Path(path).read_bytes(), providers=["CPUExecutionProvider"]
        )
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.preprocess = SimpleNamespace(**json.loads(metadata["preprocess"]))

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """A data frame with files' contents as `image` → one with `label` and `probability`."""
        files, labels, best = list(model_input["image"]), [], []
        for start in range(0, len(files), BATCH):
            rows = range(start, min(start + BATCH, len(files)))
            pixels = np.stack([self._pixels(files[row], row) for row in rows])
            names, probabilities = self.session.run(["label", "probabilities"], {"pixels": pixels})
            labels += names.tolist()
            best += probabilities.max(1).tolist()
        return model_input[[]].assign(label=labels, probability=best)

    def _pixels(self, content: bytes, row: int) -> Any:
        try:
            return self.decode(bytes(content), self.preprocess, f"in row {row}")
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> Served:
    """What MLflow calls."""
    return Served(path)
