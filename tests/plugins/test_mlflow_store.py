"""MLflow's store: its making, its experiments, and what must never reach it."""

import json
import logging
import multiprocessing
import os
import shutil
import sqlite3
import threading
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fsl_core import Model, RunError, log
from fsl_plugins.trackers.mlflow_artifacts import shareable_files
from fsl_plugins.trackers.mlflow_store import ENVIRONMENT, TIMEOUT, Store, _clear_if_half_made

STORED = Path(__file__).parents[1] / "stored" / "490db7b"


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """For the tests' own calls to MLflow."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture
def folder():
    return Path(shutil.copytree(STORED / "runs/castle", "castle"))


def logged(client, folder):
    return client.get_run(json.loads((folder / "mlflow.json").read_text())["run_id"])


def experiment_of(client, folder):
    return client.get_experiment(logged(client, folder).info.experiment_id).name


@pytest.mark.slow
def test_a_kill_at_any_moment_while_the_database_is_made_costs_nothing(databases, folder):
    copies = databases[1]
    shutil.copytree(copies[len(copies) // 2], "runs")
    for copy in copies:
        _clear_if_half_made(copy / "mlflow.db")
        with closing(sqlite3.connect(copy / "mlflow.db")) as database:
            assert database.execute("SELECT name FROM sqlite_master").fetchall() == []
    log(folder)
    assert logged(Store.chosen().connect(), folder).info.status == "FINISHED"


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.slow
def test_four_processes_start_at_once_on_a_new_store(client, folder):
    log(folder)  # so that the forks have nothing left to import, and all start together
    Path("new").mkdir()
    os.chdir("new")
    context = multiprocessing.get_context("fork")
    folders = [Path(shutil.copytree(".." / folder, name)) for name in "abcd"]
    processes = [context.Process(target=log, args=[each]) for each in folders]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    client = Store.chosen().connect()
    assert [logged(client, each).info.status for each in folders] == ["FINISHED"] * 4


def test_a_database_with_a_run_is_kept_and_its_upgrade_is_named(fsl, client, folder):
    log(folder)
    shutil.copytree("runs", "other/runs")
    os.chdir("other")
    with closing(sqlite3.connect("runs/mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'older'")
    before = Path("runs/mlflow.db").read_bytes()
    assert "`mlflow db upgrade sqlite:///" in fsl("log", "../castle").err
    assert Path("runs/mlflow.db").read_bytes() == before


def test_a_copied_store_leaves_the_originals_artifacts_alone(client, folder):
    log(folder)
    shutil.copytree("runs", "copy/runs", ignore=shutil.ignore_patterns("mlflow-artifacts"))
    before = {path: path.stat().st_mtime_ns for path in Path("runs").resolve().rglob("*")}
    os.chdir("copy")
    log("../castle")
    assert list(Path("runs/mlflow-artifacts").rglob("results.json"))
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_the_experiment_may_be_chosen_by_its_id(client, folder, monkeypatch):
    chosen = client.create_experiment("team", Store.chosen().artifacts)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", chosen)
    log(folder)
    assert experiment_of(client, folder) == "team"


def test_the_environment_names_the_experiment(client, folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    log(folder)
    assert experiment_of(client, folder) == "team"


def test_logging_leaves_the_environment_and_mlflows_logger_alone(client, folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.chosen().uri)
    for name in ENVIRONMENT:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(logging.getLogger("mlflow"), "level", logging.INFO)
    before, inside = dict(os.environ), {}
    monkeypatch.setattr(type(client), "log_inputs", lambda *_: inside.update(os.environ))
    log(folder)
    assert inside.items() >= ENVIRONMENT.items()
    assert (dict(os.environ), logging.getLogger("mlflow").level) == (before, logging.INFO)


def test_a_programs_experiment_and_active_run_are_followed(client, folder, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.chosen().uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")  # so that these two are put back
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    mlflow.set_experiment("study")
    other = Path(shutil.copytree(folder, "other"))
    with mlflow.start_run() as search:
        log(folder)
    log(other)
    assert experiment_of(client, folder) == experiment_of(client, other) == "study"
    assert logged(client, folder).data.tags["mlflow.parentRunId"] == search.info.run_id
    assert "mlflow.parentRunId" not in logged(client, other).data.tags


def test_no_path_and_no_photos_name_is_logged(client, folder, tmp_path):
    caveat = "2 test images are copies of training ones, such as class01/anna_xray.png."
    results = json.loads((folder / "results.json").read_text())
    results["provenance"]["caveats"] = [caveat]
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "report.html").write_text(f"<li>{caveat}</li><td>/home/anna/a &amp; b</td>")
    recipe = (folder / "recipe.yaml").read_text()
    (folder / "recipe.yaml").write_text(recipe.replace("weights: null", "weights: /home/anna/w.pt"))
    shutil.rmtree(folder / "model")
    shutil.copytree(STORED / "models/fit", folder / "model")
    photo = json.loads((folder / "model/gallery.json").read_text())["names"][0]
    log(folder)
    data = logged(client, folder).data
    assert data.params["backbone.weights"] == "w.pt"
    assert data.tags["mlflow.note.content"] == "2 test images are copies of training ones."
    (artifacts,) = Path("runs/mlflow-artifacts").glob("*/artifacts")
    files = [path.read_bytes() for path in artifacts.rglob("*") if path.is_file()]
    everything = repr((data.params, data.tags)).encode() + b"".join(files)
    assert [each for each in ("anna", str(tmp_path), photo) if each.encode() in everything] == []
    assert (artifacts / "report.html").read_text().endswith("<td>a &amp; b</td>")
    assert Model.load(artifacts).classes == Model.load(folder).classes


def test_a_logged_model_doesnt_name_its_backbones_folder():
    backbone = {"name": "/home/anna/dino", "config": {"model_type": "dinov2"}}
    content = {"architecture": {"backbone": backbone}, "seen_classes": ["a.png", "b.png"]}
    Path("model").mkdir()
    Path("model/model.json").write_text(json.dumps(content))
    (found,) = (json.loads(path.read_text()) for path, _ in shareable_files(Path(), True))
    assert found == content | {"architecture": {"backbone": backbone | {"name": "hugging_face"}}}


@pytest.mark.parametrize("status", [403, 503])
def test_credentials_are_in_no_message(folder, monkeypatch, caplog, status):
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status, explain=f"{self.path} and the token s3cret-token are refused")

        def log_message(self, *_):
            pass

    caplog.set_level(logging.DEBUG, "urllib3.connectionpool")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        host = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://anna:s3cret@{host}/?token=s3cret-token")
        try:
            with pytest.raises(RunError, match=f"MLflow at http://{host}/:") as caught:
                log(folder)
        finally:
            server.shutdown()
    said = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert caplog.text and "s3cret" not in said and "anna" not in said


@pytest.mark.parametrize(("own", "expected"), [(None, ("15", "300")), ("7", ("7", "7"))])
def test_an_upload_may_take_longer_than_a_call(client, folder, monkeypatch, own, expected):
    seen = {}
    if own:
        monkeypatch.setenv(TIMEOUT, own)
    for call in ("log_inputs", "log_artifact"):
        monkeypatch.setattr(
            type(client), call, lambda *_, call=call: seen.update({call: os.environ[TIMEOUT]})
        )
    log(folder)
    assert (seen["log_inputs"], seen["log_artifact"]) == expected
    assert os.environ.get(TIMEOUT) == own


def test_databricks_has_its_own_interface(fsl, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    result = fsl("ui", "--no-browser")
    assert result.code == 2 and "in your workspace" in result.err
