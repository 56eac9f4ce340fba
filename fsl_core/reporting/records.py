"""Finished runs, as read from their folders."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fsl_core.evaluation.results import Results
from fsl_core.files import read_json
from fsl_core.plugins.options import flatten
from fsl_core.recipe.reading import read_settings_file

CURVES_FORMAT = FIGURE_DATA_FORMAT = SWEEP_FORMAT = 1
MARKS = {
    "trained_on_novel": ("†", "trained on the novel shots"),
    "transductive": ("§", "transductive"),
}
"""The facts that make a run incomparable with inductive ones, each with its sign and meaning."""


def marks_of(provenance: dict[str, Any]) -> dict[str, str]:
    """Each sign that a run gets in tables, with its meaning."""
    return dict(mark for fact, mark in MARKS.items() if provenance.get(fact))


@dataclass(frozen=True, eq=False)
class Record:
    path: str
    """Its folder, as the user gave it."""
    results: Results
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
        return cls(str(path), results, read_settings(folder), read_curves(folder), gathered)

    @property
    def marks(self) -> dict[str, str]:
        return marks_of(self.about)

    @property
    def about(self) -> dict[str, Any]:
        return self.results.provenance


def read_settings(folder: Path) -> dict[str, Any]:
    """A run's recipe by dotted name. Its plugins needn't be installed."""
    return flatten(read_settings_file(folder / "recipe.yaml").values)


def read_curves(folder: Path) -> dict[str, list[dict[str, float]]]:
    """What each stage reported. An evaluation has none."""
    path = folder / "curves.json"
    return dict(read_json(path, CURVES_FORMAT)["stages"]) if path.exists() else {}


def read_sweep(folder: Path) -> dict[str, Any] | None:
    """The `name`, `dataset` and `runs` of the sweep in `folder`, if it holds one."""
    path = folder / "sweep.json"
    return read_json(path, SWEEP_FORMAT) if path.is_file() else None


def run_folders(paths: Iterable[Path | str]) -> tuple[list[str], list[str]]:
    """`paths` with each sweep replaced by its finished runs, and then its unfinished runs."""
    finished: list[str] = []
    unfinished: list[str] = []
    for path in paths:
        if sweep := read_sweep(Path(path)):
            for folder in (Path(path, run["folder"]) for run in sweep["runs"]):
                (finished if (folder / "results.json").exists() else unfinished).append(str(folder))
        else:
            finished.append(str(path))
    return finished, unfinished
