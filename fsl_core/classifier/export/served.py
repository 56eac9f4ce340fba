"""Runs an exported ONNX file as an MLflow model. It is copied into each, beside `fsl_decoder`."""

import base64
import contextlib
import importlib
import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from mlflow.exceptions import MlflowException

BATCH = 16
BASE64 = re.compile(rb"[A-Za-z0-9+/=\r\n]+")


class Served:
    def __init__(self, path: str) -> None:
        self.to_pixels = importlib.import_module("fsl_decoder.pixels").to_pixels
        content = Path(path).read_bytes()
        self.session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.preprocess = SimpleNamespace(**json.loads(metadata["preprocess"]))
        self.classes = json.loads(metadata["classes"])
        self.outputs = [each.name for each in self.session.get_outputs() if each.name != "label"]

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """A data frame with files' contents as `image` → one with what `fsl predict` gives."""
        settings: dict[str, Any] = {"top": 3, "threshold": 0.0, "reject": 0.0} | (params or {})
        top, threshold, reject = settings["top"], settings["threshold"], settings["reject"]
        if top < 1 or not (0 <= threshold <= 1 and 0 <= reject < 1):
            raise _refusal("top must be at least 1, and threshold and reject between 0 and 1.")
        if reject and "familiarity" not in self.outputs:
            raise _refusal("this model has no familiarity, so it can't reject.")
        files, answers = list(model_input["image"]), []
        for start in range(0, len(files), BATCH):
            rows = range(start, min(start + BATCH, len(files)))
            pixels = np.stack([self._pixels(files[row], row) for row in rows])
            for found in zip(*self.session.run(self.outputs, {"pixels": pixels}), strict=True):
                answers.append(self._answer(top, threshold, reject, *found))
        return pd.DataFrame(answers, model_input.index, dtype=object)

    def _answer(
        self, top: int, threshold: float, reject: float, probabilities: Any, familiarity: Any = None
    ) -> dict[str, Any]:
        guesses = [
            {"label": self.classes[place], "probability": float(probabilities[place])}
            for place in np.argsort(-probabilities, kind="stable")[:top]
        ]
        why = "doubtful" if guesses[0]["probability"] < threshold else None
        why = "unfamiliar" if reject and familiarity < reject else why
        answer = guesses[0] | ({"label": "unknown"} if why else {}) | {"top": guesses}
        familiarity = None if familiarity is None else float(familiarity)
        return answer | {"familiarity": familiarity, "rejected": why}

    def _pixels(self, content: object, row: int) -> Any:
        content = content.encode() if isinstance(content, str) else content  # as a CSV body has it
        if not isinstance(content, bytes | bytearray):
            raise _refusal(f"row {row} has no image. Give a file's content, in base64.")
        # MLflow undoes base64 in some kinds of request body, and not in others.
        if BASE64.fullmatch(content := bytes(content)):
            with contextlib.suppress(ValueError):
                content = base64.b64decode(content)
        try:
            return self.to_pixels(content, self.preprocess)
        except ValueError as error:
            raise _refusal(f"can't read the image in row {row}: {error}") from error


def _refusal(message: str) -> Exception:
    return MlflowException.invalid_parameter_value(message)  # type: ignore[no-any-return]


def _load_pyfunc(path: str) -> Served:
    """What MLflow calls."""
    return Served(path)
