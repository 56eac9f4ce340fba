"""Which MLflow store is meant, and connecting to it."""

from __future__ import annotations

import atexit
import logging
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.request import url2pathname

from filelock import FileLock

from fsl_core import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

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
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
"""Defaults, which the user's environment overrides."""
LOCATIONS = {"experiments": "artifact_location", "runs": "artifact_uri"}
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
        return cls(f"{SQLITE}{_without_marks(database)}{mark}{options}", database)

    def __str__(self) -> str:
        return f"{SQLITE}{self.database}" if self.database else without_passwords(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifacts(self) -> str | None:
        """Beside the database. MLflow would put them under each run's working directory."""
        return (self.database.parent / ARTIFACTS).as_uri() if self.database else None

    def connect(self) -> MlflowClient:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        self.follow_move()
        with self._exclusive():
            return MlflowClient(self.uri)

    def follow_move(self) -> None:
        """MLflow stores absolute locations, and has no call to change them after a folder moves."""
        if not (self.database and self.database.is_file()):
            return
        with self._exclusive(), closing(sqlite3.connect(self.database, 30)) as database, database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
                return
            query = "SELECT DISTINCT artifact_location FROM experiments"
            for (old,) in database.execute(query).fetchall():
                if old != self.artifacts and self._has_moved_from(old or ""):
                    for table, column in LOCATIONS.items():
                        database.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, :length + 1) "
                            f"WHERE substr({column} || '/', 1, :length + 1) = :old || '/'",
                            {"old": old, "new": self.artifacts, "length": len(old)},
                        )

    def _has_moved_from(self, location: str) -> bool:
        """A database that moved without its artifacts goes on using them where they are."""
        assert self.database
        old = Path(url2pathname(location.removeprefix("file://")))
        is_ours = location.startswith("file://") and old.name == ARTIFACTS
        return is_ours and ((self.database.parent / ARTIFACTS).is_dir() or not old.is_dir())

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


@cache
def _without_marks(database: Path) -> Path:
    """A way to it with no `?` or `%`, which versions of SQLAlchemy read in different ways."""
    if not re.search("[?%]", str(database.parent)) or os.name == "nt":
        return database
    link = Path(tempfile.mkdtemp(prefix="fsl-"), "store")
    atexit.register(shutil.rmtree, link.parent, ignore_errors=True)
    link.symlink_to(database.parent)
    return link / database.name


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]+@", "://", text)
