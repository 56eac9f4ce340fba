"""Tracking in MLflow."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fsl_core import Results, Run, RunError, Tracker, UserError, hookimpl, warn
from fsl_plugins.trackers.mlflow_store import TIMEOUT, Store
from fsl_plugins.trackers.mlflow_ui import serve

if TYPE_CHECKING:
    from fsl_plugins.trackers.mlflow_run import LoggedRun, Point

SECONDS_BETWEEN_BATCHES = 5
ENDS_KEPT = 120
"""Characters kept from each end of a long error."""


class MlflowTracker(Tracker):
    """Logs to `MLFLOW_TRACKING_URI`, or else to `runs/mlflow.db`. A failure never ends the run."""

    name = "mlflow"

    class Options(Tracker.Options):
        experiment: str | None = None
        """By default the one that the program or MLflow's variables chose, or the data set's."""
        log_model: bool = True
        """Copy the run's model/ to the store."""

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._logged: LoggedRun | None = None
        self._waiting: list[Point] = []
        self._sent_at = time.monotonic()

    @hookimpl
    def fsl_run_start(self, run: Run) -> None:
        with self._forgiven(run):
            self._logged = self._open(run.folder)

    @hookimpl
    def fsl_train_metrics(self, run: Run, stage: str, step: int, metrics: dict[str, float]) -> None:
        self._waiting += [(f"{stage}/{name}", value, step) for name, value in metrics.items()]
        if time.monotonic() - self._sent_at > SECONDS_BETWEEN_BATCHES:
            self._send(run)

    @hookimpl(trylast=True)
    def fsl_run_end(self, run: Run, results: Results | None, error: BaseException | None) -> None:
        self._send(run)
        with self._forgiven(run):
            if self._logged and results:
                self._logged.finish(self.options.log_model)
            elif self._logged:
                self._logged.end("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")

    def record(self, folder: Path) -> None:
        with _explained():
            self._open(folder).finish(self.options.log_model)

    def serve(self, port: int, browser: bool) -> None:
        store = Store.chosen()
        if store.database and store.database.exists():
            with _explained(), store.session():
                store.connect()  # which finishes a half-made database
        serve(store, port, browser)

    def _open(self, folder: Path) -> LoggedRun:
        store = Store.chosen()
        with store.session():
            from fsl_plugins.trackers.mlflow_run import LoggedRun

            logged = LoggedRun(store, folder, self.options.experiment)
            logged.start()
        return logged

    def _send(self, run: Run) -> None:
        """Log the waiting metrics as one batch, so that a distant server doesn't slow training."""
        with self._forgiven(run):
            if self._logged:
                with self._logged.store.session():
                    self._logged.log(self._waiting)
        self._waiting, self._sent_at = [], time.monotonic()

    @contextmanager
    def _forgiven(self, run: Run) -> Iterator[None]:
        """Turn a failure into one warning, after which the store is left alone."""
        try:
            yield
        except Exception as error:
            self._logged = None
            warn(f"{_explain(error)} The run goes on; `fsl log {run.folder}` logs it afterwards.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise RunError(_explain(error)) from None  # a traceback would show the credentials


def _explain(error: Exception) -> str:
    store = Store.chosen()
    cause = " ".join(store.hide_credentials(str(error)).split()).rstrip(".")
    if "mlflow db upgrade" in cause:
        cause = f"its schema is another version's. Back it up, and run `mlflow db upgrade {store}`"
    elif "timed out" in cause.lower():
        cause = f"it didn't answer in time. If it is only slow, set {TIMEOUT} to more seconds"
    elif len(cause) > 2 * ENDS_KEPT and not isinstance(error, UserError):
        # A database's cause comes first, and a network's last.
        cause = f"{cause[:ENDS_KEPT]} … {cause[-ENDS_KEPT:]}"
    return f"can't log to MLflow at {store}: {cause}."
