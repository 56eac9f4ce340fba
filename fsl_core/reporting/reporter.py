"""The listener that writes a run's report."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fsl_core.console import warn
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.results import Results
from fsl_core.evaluation.scored import Scored
from fsl_core.files import write_json
from fsl_core.plugins.hooks import hookimpl
from fsl_core.reporting.figure_data import FigureData
from fsl_core.reporting.records import FIGURE_DATA_FORMAT

if TYPE_CHECKING:
    from fsl_core.runs.context import Run


class Reporter:
    """Writes figures.json and report.html. A failure here is a warning, and costs no result."""

    def __init__(self, run: Run) -> None:
        self._figure_data: FigureData | None = FigureData(run.data, run.recipe.evaluate.split)

    @hookimpl
    def fsl_eval_chunk(self, protocol: Protocol, scored: Scored) -> None:
        if self._figure_data:
            with self._forgiven("some of the report's figures"):
                self._figure_data.add(protocol, scored)

    @hookimpl(tryfirst=True)  # so that trackers find the report
    def fsl_run_end(self, run: Run, results: Results | None) -> None:
        if results is None or run.model is None:
            return
        if self._figure_data:
            with self._forgiven("some of the report's figures"):
                summary = self._figure_data.summary(run.model)
                write_json(run.folder / "figures.json", summary, FIGURE_DATA_FORMAT)
        with self._forgiven("report.html"):
            from fsl_core.reporting.page import write_run_page  # matplotlib is slow to import

            write_run_page(run.folder)

    @contextmanager
    def _forgiven(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._figure_data = None
            warn(f"couldn't make {what}; no result is lost. {type(error).__name__}: {error}")
