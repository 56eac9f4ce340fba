"""Which MLflow store is meant, and connecting to it."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote
from urllib.request import url2pathname

from filelock import FileLock

from fsl_core import UserError, note

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

DEFAULT_DATABASE = Path("runs/mlflow.db")
ARTIFACTS = "mlflow-artifacts"
SQLITE = "sqlite:///"
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own limits let a dead server block one call for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
"""Defaults, which the user's environment overrides."""
TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
CALL_SECONDS, UPLOAD_SECONDS = 15, 300
"""How long to wait for a server. It may pass an upload on to its own store before it answers."""
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Makes the interface open on the table of runs, not on traces of language models."""
SEEDED_TABLES = {"alembic_version", "workspaces"}
"""The tables that get a row while MLflow is still making a database."""
MOVED = " (before move "
"""Follows the name of an experiment whose artifacts are where the store used to be."""


@dataclass(frozen=True, repr=False)
class Store:
    """An MLflow tracking store. As text, it has no credentials."""

    uri: str
    database: Path | None = None
    """Its file, if it is in SQLite."""

    @classmethod
    def chosen(cls) -> Self:
        """Return the store of `MLFLOW_TRACKING_URI`, or else `runs/mlflow.db`."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{DEFAULT_DATABASE}"
        if not uri.startswith(SQLITE):
            return cls(uri)
        from sqlalchemy import make_url

        url = make_url(uri)
        database = Path(url.database or "").resolve()
        return cls(url.set(database=str(database)).render_as_string(), database)

    def __repr__(self) -> str:
        return f"{SQLITE}{self.database}" if self.database else self.hide_credentials(self.uri)

    def hide_credentials(self, text: str) -> str:
        """Return a message without the user, password and query of the store's address."""
        text = re.sub(r"://\S*@", "://", re.sub(r"\?\S+", "", text))
        # A server or a driver may also quote a secret by itself.
        for secret in re.findall(r"(?<=:)[^:/@]{4,}(?=@)|(?<==)[^&#]{6,}", self.uri):
            text = text.replace(secret, "…").replace(unquote(secret), "…")
        return text

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_databricks(self) -> bool:
        return self.uri.partition(":")[0] == "databricks"

    @property
    def artifacts(self) -> str | None:
        """The artifacts' address, beside the database. MLflow's own is in the working folder."""
        return (self.database.parent / ARTIFACTS).as_uri() if self.database else None

    def connect(self) -> MlflowClient:
        """Return a client of the store, making its database if need be. Use it in a `session`."""
        from mlflow import MlflowClient

        with self._exclusive():
            if self.database and self.database.is_file():
                _clear_if_half_made(self.database)
            return MlflowClient(self.uri)

    def has_left(self, experiment: Experiment) -> bool:
        """Return whether an experiment keeps its artifacts where this store used to be."""
        location = experiment.artifact_location or ""
        if not self.database or location == self.artifacts:
            return False
        if location.startswith("file://"):
            location = url2pathname(location.removeprefix("file://"))
        if not (old := Path(location)).is_absolute():
            return False
        if old.name == ARTIFACTS:
            return old.resolve() != (self.database.parent / ARTIFACTS).resolve()
        # MLflow's own default, PROJECT/mlruns/ID, for an experiment that a program made.
        return old.parent.name == "mlruns" and not old.parents[1].exists()

    def experiment(self, client: MlflowClient, name: str) -> str:
        """Return the id of the experiment called `name`, making it if need be."""
        from mlflow.exceptions import MlflowException

        if self.is_databricks and not name.startswith("/"):
            raise UserError(
                "Databricks names an experiment by a path in its workspace. "
                f"Set tracker.experiment=/Users/YOU/{name}."
            )
        name = name.partition(MOVED)[0]
        with self._exclusive():
            found = client.get_experiment_by_name(name)
            if found and found.lifecycle_stage == "active" and self.has_left(found):
                # MLflow has no call that changes where an experiment's artifacts go.
                retired = f"{name}{MOVED}{found.experiment_id})"
                client.rename_experiment(found.experiment_id, retired)
                note(f'The store has moved. `fsl log RUN` brings a run over from "{retired}".')
                found = None
            if not found:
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

    @contextmanager
    def session(self, seconds: int = CALL_SECONDS) -> Iterator[None]:
        """Set MLflow up for calls to this store, and afterwards leave the process as it was.

        Inside, MLflow has the defaults in `ENVIRONMENT`, and logs only errors and no credentials.

        Args:
            seconds: How long to wait for an answer, unless the user's environment says.
        """

        def hide(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.hide_credentials(record.getMessage()), None
            return True

        with ExitStack() as undo:
            for name, value in (ENVIRONMENT | {TIMEOUT: str(seconds)}).items():
                if name not in os.environ:
                    os.environ[name] = value
                    undo.callback(os.environ.pop, name, None)
            import mlflow  # only now, since it reads those variables and sets its logger's level

            own, connections = map(logging.getLogger, (mlflow.__name__, "urllib3.connectionpool"))
            undo.callback(own.setLevel, own.level)
            own.setLevel(logging.ERROR)
            undo.callback(connections.removeFilter, hide)
            connections.addFilter(hide)
            yield

    def _exclusive(self) -> AbstractContextManager[object]:
        """Return a lock, since processes that create one SQLite database together break it."""
        if not self.database:
            return nullcontext()
        self.database.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.database.with_suffix(".lock"))


def _clear_if_half_made(file: Path) -> None:
    """Empty a database whose making was cut short, since MLflow can't go on from there.

    Such a one has MLflow's tables and no data: a finished one has at least the default experiment.
    """
    with closing(sqlite3.connect(file, 30)) as database:
        listing = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables = {name for (name,) in listing} - SEEDED_TABLES
        quoted = (name.replace('"', '""') for name in tables)
        rows = (database.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchall() for name in quoted)
        if tables & {"experiments", "runs"} and not any(rows):
            with closing(sqlite3.connect(":memory:")) as empty:
                empty.backup(database)  # in one transaction, and in place
