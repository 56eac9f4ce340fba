"""Finished runs, as read from their folders."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fsl_core.components.options import flatten
from fsl_core.evaluation.results import Results
from fsl_core.files import read_json
from fsl_core.privacy import shareable
from fsl_core.recipe.reading import read_settings_file

CURVES_FORMAT = FIGURE_DATA_FORMAT = SWEEP_FORMAT = 1
MARKS = {
    "trained_on_novel": ("†", "trained on the novel shots"),
    "transductive": ("§", "transductive"),
    "uses_names": ("¶", "uses the classes' names"),
}
"""The facts that make a run incomparable with inductive ones, each with its sign and meaning."""
INCIDENTAL = ("seed", "name", "tracker", "callbacks", "device", "checkpoint_seconds")
"""Settings in which the runs of one row may differ."""


def marks_of(provenance: dict[str, Any]) -> dict[str, str]:
    """Each sign that a run gets in tables, with its meaning."""
    return dict(mark for fact, mark in MARKS.items() if provenance.get(fact))


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run. Its `path` and `settings` may be private, so reports don't print those."""

    path: str
    """Its folder, as the user gave it."""
    results: Results
    """With a provenance that is fit for sharing."""
    settings: dict[str, Any]
    """Its recipe, by dotted name."""
    curves: dict[str, list[dict[str, float]]]
    figure_data: dict[str, Any]
    """What `FigureData` gathered for the figures."""

    @classmethod
    def load(cls, path: Path | str) -> Self:
        folder = Path(path)
        results, figure_data = Results.load(folder), folder / "figures.json"
        gathered = read_json(figure_data, FIGURE_DATA_FORMAT) if figure_data.exists() else {}
        results = replace(results, provenance=shareable(results.provenance))
        return cls(str(path), results, read_settings(folder), read_curves(folder), gathered)

    @property
    def marks(self) -> dict[str, str]:
        return marks_of(self.about)

    @property
    def about(self) -> dict[str, Any]:
        return self.results.provenance

    @property
    def shared_path(self) -> str:
        """The run's folder, as a report may name it."""
        name = self.settings.get("name")
        if name != shareable(name):  # the folder is named after it, so it spells out a path too
            return f"{shareable(name)}-seed{self.about['seed']}"
        return share_folder(self.path)

    @property
    def shared_settings(self) -> dict[str, Any]:
        """The run's recipe by dotted name, as a report may show it."""
        return dict(shareable(self.settings))

    @property
    def essentials(self) -> dict[str, Any]:
        """The settings in which the seeds of one row must agree."""
        return {k: v for k, v in self.settings.items() if k.partition(".")[0] not in INCIDENTAL}

    @property
    def code(self) -> dict[str, str]:
        """By component, the hash or revision of the code that the run used, where it is known."""
        return {shareable(name): each for name, each in self.about["code"].items()}


def share_folder(path: str) -> str:
    """Return a folder's path if it is relative, and else its name."""
    return Path(path).name if Path(path).is_absolute() else path


def read_settings(folder: Path) -> dict[str, Any]:
    """Read a run's recipe, whose plugins needn't be installed.

    Args:
        folder: The run's folder.

    Returns:
        Its settings by dotted name, such as `stages.meta.steps`.
    """
    return flatten(read_settings_file(folder / "recipe.yaml").values)


def read_curves(folder: Path) -> dict[str, list[dict[str, float]]]:
    """Read what a run's stages reported as they trained.

    Args:
        folder: The run's folder.

    Returns:
        For each stage, points with a `step` and the values at that step. An evaluation has none.
    """
    path = folder / "curves.json"
    return dict(read_json(path, CURVES_FORMAT)["stages"]) if path.exists() else {}


def read_sweep(folder: Path) -> dict[str, Any] | None:
    """Read the list of a sweep's runs.

    Args:
        folder: Any folder.

    Returns:
        The sweep's `name`, `dataset` and `runs`, or None if the folder holds no sweep.
    """
    path = folder / "sweep.json"
    return read_json(path, SWEEP_FORMAT) if path.is_file() else None


def run_folders(paths: Iterable[Path | str]) -> tuple[list[str], list[str]]:
    """List the runs that some folders stand for.

    Args:
        paths: Run folders, or sweep folders.

    Returns:
        `paths` with each sweep replaced by its finished runs; and the sweeps' unfinished runs.
    """
    finished: list[str] = []
    unfinished: list[str] = []
    for path in paths:
        if sweep := read_sweep(Path(path)):
            kept = (run for run in sweep["runs"] if not run.get("dropped"))  # as bad trials are
            for folder in (Path(path, run["folder"]) for run in kept):
                (finished if (folder / "results.json").exists() else unfinished).append(str(folder))
        else:
            finished.append(str(path))
    return finished, unfinished
