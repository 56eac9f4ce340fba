import itertools
import shutil

import pytest
import sqlalchemy

from fsl_plugins.trackers.mlflow_store import Store


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    """A new MLflow store, and copies of it as a kill at every tenth step of its making leaves."""
    folder, copies, steps = tmp_path_factory.mktemp("making"), [], itertools.count()

    def copy(connection, cursor, statement, *_):
        writes = statement.lstrip().startswith(("CREATE", "ALTER", "DROP", "INSERT"))
        if writes and next(steps) % 10 == 0:
            copies.append(folder / str(len(copies)))
            shutil.copytree(folder / "new", copies[-1], ignore=shutil.ignore_patterns("*.lock"))

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", copy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/new/mlflow.db")
        with (store := Store.chosen()).session():
            store.connect()
    sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", copy)
    return folder / "new", copies


@pytest.fixture
def client(databases):
    """Of an empty store in runs/. It is a copy, since making one takes seconds."""
    shutil.copytree(databases[0], "runs")
    return Store.chosen().connect()
