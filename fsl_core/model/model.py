"""A trained method with all that is needed to use it, as safetensors plus JSON."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.files import atomic, read_json, write_json
from fsl_core.methods.backbone import Backbone
from fsl_core.methods.method import Method
from fsl_core.methods.task import ClassCounts
from fsl_core.model.weights import read_weights, save_weights, snapshot
from fsl_core.plugins.choice import Choice
from fsl_core.plugins.options import Options
from fsl_core.plugins.registry import Registry
from fsl_core.runtime import Runtime

MODEL_FORMAT = 1


class Architecture(Options):
    """What builds a method, before any weights are loaded."""

    backbone: Choice[Backbone]
    method: Choice[Method]
    preprocess: Preprocess

    def build(self, counts: ClassCounts) -> Method:
        return self.method.build(self.backbone.build(self.preprocess), counts)


@dataclass
class Model:
    architecture: Architecture
    method: Method
    runtime: Runtime
    seen_classes: tuple[str, ...]
    novel_classes: tuple[str, ...] = ()
    """Unseen classes whose few shots it was trained on."""
    trained_shots: int | None = None
    """The shot count of its last episodic stage."""
    calibration: dict[str, float] = field(default_factory=dict)
    """The bias to subtract from seen scores, by setting, such as `5w1s`."""

    def save(self, folder: Path) -> None:
        """Write a new folder. It names no other file, so it can be moved."""
        backbone = self.architecture.backbone.changed(weights=None)
        description = {
            "architecture": self.architecture.changed(backbone=backbone).plain(),
            "seen_classes": self.seen_classes,
            "novel_classes": self.novel_classes,
            "trained_shots": self.trained_shots,
            "calibration": self.calibration,
        }
        with atomic(folder) as partial:
            write_json(partial / "model.json", description, MODEL_FORMAT)
            save_weights(partial / "weights.safetensors", snapshot(self.method))

    @classmethod
    def load(
        cls, folder: Path | str, runtime: Runtime | None = None, registry: Registry | None = None
    ) -> Self:
        """Open a model's folder, or the model of a run's."""
        folder, runtime = Path(folder), runtime or Runtime.choose()
        folder = folder / "model" if (folder / "model").is_dir() else folder
        if not (folder / "model.json").is_file():
            raise UserError(f"{folder} is not a model or a finished run: it has no model.json.")
        description = read_json(folder / "model.json", MODEL_FORMAT)
        try:
            architecture = Architecture.model_validate(
                description["architecture"], context=registry
            )
        except ValidationError as error:
            causes = " ".join(item["msg"] for item in error.errors())
            raise UserError(
                f"{folder} needs a plugin that is missing or differs: {causes}"
            ) from None
        seen, novel = tuple(description["seen_classes"]), tuple(description["novel_classes"])
        method = architecture.build(ClassCounts(len(seen), len(novel)))
        try:
            method.load_state_dict(read_weights(folder / "weights.safetensors"))
        except RuntimeError as error:
            raise UserError(f"the weights in {folder} don't fit {method.name}: {error}") from error
        return cls(
            architecture,
            runtime.place(method).eval(),
            runtime,
            seen,
            novel,
            description["trained_shots"],
            description["calibration"],
        )
