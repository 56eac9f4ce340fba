"""A folder of finished stages, which several runs may share."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fsl_core.console import warn
from fsl_core.errors import UserError
from fsl_core.files import read_json, write_json
from fsl_core.training.loop import Curve
from fsl_core.weights import Weights, read_weights, save_weights

STAGE_FORMAT = 1


@dataclass(frozen=True)
class StageStore:
    """Each stage is a file of weights, named by its key, beside a JSON file and a lock."""

    folder: Path
    is_shared: bool = True

    @property
    def checkpoints(self) -> Path:
        """Where unfinished stages are kept, so that any run which needs one can go on with it."""
        return self.folder / "checkpoints" if self.is_shared else self.folder

    def write(self, path: Path, weights: Weights, curve: Curve, settings: str | None) -> None:
        """Save a stage. `settings` is its hash in `Recipe.identify_stages`."""
        write_json(path.with_suffix(".json"), {"curve": curve, "settings": settings}, STAGE_FORMAT)
        save_weights(path, weights)

    def read(self, path: Path) -> tuple[Weights, Curve] | None:
        """Return a stage's weights and curve, if it is saved whole."""
        if not path.exists():
            return None
        try:
            return read_weights(path), read_json(path.with_suffix(".json"), STAGE_FORMAT)["curve"]
        except UserError:
            warn(f"the saved stage {path} is damaged, so it is trained again.")
            return None

    def list_finished(self) -> dict[str, list[Path]]:
        """List the stages' files by the hash of their settings, which several draws share."""
        found: dict[str, list[Path]] = {}
        for path in self.folder.glob("*.safetensors"):
            with suppress(UserError, KeyError):
                settings = read_json(path.with_suffix(".json"), STAGE_FORMAT)["settings"]
                found.setdefault(settings, []).append(path)
        return found

    def discard(self, paths: list[Path]) -> None:
        """Delete some stages, and then the folders if nothing else is in them."""
        for path in paths:
            for suffix in (".safetensors", ".json", ".lock"):
                path.with_suffix(suffix).unlink(missing_ok=True)
        for folder in (self.checkpoints, self.folder):
            with suppress(OSError):
                folder.rmdir()
