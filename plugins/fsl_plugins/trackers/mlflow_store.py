"""Which MLflow store is meant, and connecting to it."""

from __future__ import annotations

import logging
import os
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock

from fsl_core import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_DATABASE = Path("runs/mlflow.db")
SQLITE = "sqlite:///"
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own limits let a dead server block one call for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
"""Defaults, which the user's environment overrides."""
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Makes the interface open on the table of runs, not on traces of language models."""


@dataclass(frozen=True)
class Store:
    uri: str
    database: Path | None = None
    """Its file, if it is in SQLite."""

    @classmethod
    def chosen(cls) -> Self:
        """`MLFLOW_TRACKING_URI`, or else `runs/mlflow.db`."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{DEFAULT_DATABASE}"
        if not uri.startswith(SQLITE):
            return cls(uri)
        path, mark, options = uri.removeprefix(SQLITE).partition("?")
        database = Path(path).resolve()
        return cls(f"{SQLITE}{database}{mark}{options}", database)

    def __str__(self) -> str:
        return without_passwords(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifacts(self) -> str | None:
        """Beside the database. MLflow would put them under each run's working directory."""
        return (self.database.parent / "mlflow-artifacts").as_uri() if self.database else None

    def connect(self) -> MlflowClient:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        with self._exclusive():
            return MlflowClient(self.uri)

    def experiment(self, client: MlflowClient, name: str) -> str:
        """The id of the experiment called `name`, made if need be."""
        from mlflow.exceptions import MlflowException

        with self._exclusive():
            if not (found := client.get_experiment_by_name(name)):
                try:
                    return client.create_experiment(name, self.artifacts, EXPERIMENT_TAGS)
                except MlflowException:  # on a server, another run may just have made it
                    if not (found := client.get_experiment_by_name(name)):
                        raise
        if found.lifecycle_stage == "deleted":
            raise UserError(
                f'the experiment "{name}" was deleted, which blocks its name. Restore it with '
                f"`mlflow experiments restore -x {found.experiment_id}`, or set tracker.experiment."
            )
        return str(found.experiment_id)

    def _exclusive(self) -> AbstractContextManager[object]:
        """Processes that create one SQLite database together break it."""
        if not self.database:
            return nullcontext()
        self.database.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.database.with_suffix(".lock"))


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://", text)
