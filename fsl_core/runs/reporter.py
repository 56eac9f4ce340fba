"""Listens to a run's evaluation, and then writes its report."""

from collections.abc import Iterator
from contextlib import contextmanager

from fsl_core.components.hooks import hookimpl
from fsl_core.components.registry import BUILT_IN, installed
from fsl_core.console import warn
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.scored import Scored
from fsl_core.files import write_json
from fsl_core.model.model import Model
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.figure_data import FigureData
from fsl_core.reporting.records import FIGURE_DATA_FORMAT
from fsl_core.runs.context import Run


class Reporter:
    """Writes figures.json and report.html. A failure here is a warning, and costs no result."""

    def __init__(self, run: Run) -> None:
        public, self._folder = _shows_public_images(run.recipe), run.folder
        self._figure_data: FigureData | None = FigureData(
            run.tested, run.recipe.evaluate.split, public
        )

    @hookimpl
    def fsl_eval_chunk(self, protocol: Protocol, scored: Scored) -> None:
        if self._figure_data:
            with self._forgiven("some of the report's figures"):
                self._figure_data.add(protocol, scored)

    def write(self, model: Model) -> None:
        """Write both files, once the run's results are saved."""
        if self._figure_data:
            with self._forgiven("some of the report's figures"):
                summary = self._figure_data.summary(model)
                write_json(self._folder / "figures.json", summary, FIGURE_DATA_FORMAT)
        self.write_page()

    def write_page(self) -> None:
        with self._forgiven("report.html"):
            from fsl_core.reporting.page import write_run_page  # matplotlib is slow to import

            write_run_page(self._folder)

    @contextmanager
    def _forgiven(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._figure_data = None
            warn(f"couldn't make {what}; no result is lost. {type(error).__name__}: {error}")


def _shows_public_images(recipe: Recipe) -> bool:
    """Tell whether all of a run's data sets are built-in benchmarks, and none a user's own."""
    built_in = [e.component for e in installed().entries("dataset") if e.provider == BUILT_IN]
    return all(each in built_in and not each.reads_any_path for each in recipe.datasets)
