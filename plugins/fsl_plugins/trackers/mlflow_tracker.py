"""Tracking in MLflow."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from fsl_core import Results, Run, Tracker, hookimpl
from fsl_core.console import warn
from fsl_core.files import read_json, write_json
from fsl_core.plugins.options import flatten

LINK_FORMAT = 1
DEFAULT_STORE = Path("runs/mlflow.db")
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


class MlflowTracker(Tracker):
    """Logs to `MLFLOW_TRACKING_URI`, or else to `runs/mlflow.db`. A failure never ends the run."""

    name = "mlflow"

    class Options(Tracker.Options):
        experiment: str | None = None
        """By default, the data set's name."""

    options: Options
    _client: Any = None
    _failed = False

    @hookimpl
    def fsl_run_start(self, run: Run) -> None:
        self._attempt(lambda: self._start(run))

    @hookimpl
    def fsl_train_metrics(self, stage: str, step: int, metrics: dict[str, float]) -> None:
        self._attempt(lambda: self._log({f"{stage}/{k}": v for k, v in metrics.items()}, step))

    @hookimpl(trylast=True)
    def fsl_run_end(self, run: Run, results: Results | None, error: BaseException | None) -> None:
        status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        if results:
            self._attempt(lambda: self._log_results(run, results))
        self._attempt(lambda: self._client.set_terminated(self._id, None if results else status))

    def _attempt(self, action: Callable[[], None]) -> None:
        if self._failed:
            return
        try:
            action()
        except Exception as error:
            self._failed = True
            warn(f"MLflow tracking stopped, and the run goes on without it: {error}")

    def _start(self, run: Run) -> None:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient
        from mlflow.entities import Param

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        name, link = self.options.experiment or run.recipe.dataset.name, run.folder / "mlflow.json"
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            self._client = MlflowClient(uri)
            experiment = self._experiment(name, None)
        else:
            store = DEFAULT_STORE.resolve()
            store.parent.mkdir(exist_ok=True)
            with FileLock(store.with_suffix(".lock")):  # two processes can't create one database
                self._client = MlflowClient(f"sqlite:///{store}")
                experiment = self._experiment(name, (store.parent / "mlflow-artifacts").as_uri())
        if link.exists():
            self._id = read_json(link, LINK_FORMAT)["run_id"]
            self._client.update_run(self._id, "RUNNING")
            return
        self._id = self._client.create_run(experiment, run_name=run.folder.name).info.run_id
        write_json(link, {"run_id": self._id}, LINK_FORMAT)
        params = [Param(key, str(value)) for key, value in flatten(run.recipe.plain()).items()]
        self._client.log_batch(self._id, params=params)
        self._client.log_artifact(self._id, str(run.folder / "recipe.yaml"))

    def _experiment(self, name: str, artifacts: str | None) -> str:
        found = self._client.get_experiment_by_name(name)
        return str(
            found.experiment_id if found else self._client.create_experiment(name, artifacts)
        )

    def _log(self, metrics: dict[str, float], step: int = 0) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._client.log_batch(self._id, [Metric(k, v, now, step) for k, v in metrics.items()])

    def _log_results(self, run: Run, results: Results) -> None:
        self._log({key: value["mean"] for key, value in results.metrics.items()})
        self._client.log_artifact(self._id, str(run.folder / "results.json"))
