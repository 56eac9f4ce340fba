"""A stage's state in mid-training. The newest two are kept."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from fsl_core.console import warn
from fsl_core.files import atomic, check_format

CHECKPOINT_FORMAT = 1
KEPT = 2


class Checkpoints:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name

    def save(self, step: int, state: dict[str, Any]) -> None:
        """`state` may hold tensors and plain Python values only."""
        buffer = io.BytesIO()  # torch would report a full disk as a puzzling RuntimeError
        torch.save({"format": CHECKPOINT_FORMAT, **state}, buffer)
        with atomic(self.folder / f"{self.name}-step{step:09d}.pt") as partial:
            partial.write_bytes(buffer.getbuffer())
        for old in self._files()[:-KEPT]:
            old.unlink()

    def newest(self) -> dict[str, Any] | None:
        """The newest state that is whole."""
        for file in reversed(self._files()):
            try:
                with zipfile.ZipFile(file) as archive:
                    if archive.testzip():  # torch.load doesn't look at the checksums
                        raise ValueError("bad checksum")
                state: dict[str, Any] = torch.load(file, "cpu", weights_only=True)
            except Exception:  # a damaged file raises many kinds
                warn(f"the checkpoint {file} is damaged; going back to before it.")
                continue
            check_format(file, state["format"], CHECKPOINT_FORMAT)
            return state
        return None

    def clear(self) -> None:
        for file in self._files():
            file.unlink()

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.name}-step*.pt"))
