import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

from fsl_core import Results, hookimpl, run, sweep
from fsl_plugins.trackers import mlflow_tracker
from fsl_plugins.trackers.mlflow_store import ENVIRONMENT, Store
from fsl_plugins.trackers.mlflow_ui import SERVER_ENVIRONMENT
from support import list_builtin_methods

HM = "test/3w1s/hm"


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """For the tests' own calls to MLflow."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def logged_runs(experiment="image_folder"):
    client = Store.chosen().connect()
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return client, {each.info.run_name: each for each in found}


def assert_complete(client, logged, folder):
    results, run_id = Results.load(folder), logged.info.run_id
    assert logged.info.status == "FINISHED"
    assert logged.data.params["stages.meta.steps"] == "6"
    params, headline = logged.data.params, results.metrics[f"{HM}_calibrated"]["mean"]
    assert sorted(params)[:5] == ["Headline", "Label", "Method", "Run", "Settings"]
    assert (params["Headline"], params["Method"]) == (f"{HM}_calibrated", params["method.name"])
    assert logged.data.metrics["Headline"] == pytest.approx(headline)
    first = client.get_metric_history(run_id, "Headline")[0]
    assert first.timestamp <= client.get_metric_history(run_id, "pretrain/loss")[0].timestamp
    assert logged.data.metrics[HM] == pytest.approx(results.metrics[HM]["mean"])
    assert logged.data.metrics["test_ci95/3w1s/hm"] == pytest.approx(results.metrics[HM]["ci95"])
    assert logged.data.tags["data_fingerprint"] == results.provenance["data"]["fingerprint"]
    assert len(client.get_run(run_id).inputs.dataset_inputs) == 1
    for key, steps in {"pretrain/loss": [1, 2, 3, 4, 5, 6], HM: [0]}.items():
        assert sorted(each.step for each in client.get_metric_history(run_id, key)) == steps
    artifacts = {artifact.path for artifact in client.list_artifacts(run_id)}
    assert {"recipe.yaml", "results.json", "report.html", "figures", "model"} <= artifacts


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def process_group(*command):
    environment = os.environ | ENVIRONMENT | SERVER_ENVIRONMENT
    command = [sys.executable, "-m", *map(str, command)]
    options = {"env": environment, "start_new_session": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def mlflow_server(port):
    store = ["--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", "uploads"]
    with process_group("mlflow", "server", "--port", port, "--workers", 1, *store) as server:
        while True:
            assert server.poll() is None
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield server


@pytest.mark.slow
def test_a_sweep_is_nested_runs_which_fsl_ui_serves(fsl, tiny_recipe, databases):
    code, _, err = fsl("ui", "--no-browser")
    assert code == 2 and "there is no store" in err
    shutil.copytree(databases[0], "runs")
    grid = {"method": ["castle", "protonet"]}
    result = sweep(tiny_recipe, ["tracker=mlflow"], grid=grid, out="elsewhere/table")
    assert fsl("log", result.folder).code == 0  # which must add nothing twice
    client, runs = logged_runs()
    assert not Path("mlruns").exists()
    assert set(runs) == {"table", "castle, seed 0", "protonet, seed 0"}
    parent = runs["table"].info
    assert parent.status == "FINISHED"
    assert {"report.html", "comparison.csv"} <= {
        a.path for a in client.list_artifacts(parent.run_id)
    }
    for method, folder in zip(grid["method"], result.finished, strict=True):
        child = runs[f"{method}, seed 0"]
        assert child.data.tags["mlflow.parentRunId"] == parent.run_id
        assert child.data.tags["method"] == child.data.params["method.name"] == method
        assert_complete(client, child, folder)

    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        assert "Give another --port" in fsl("ui", "--port", port).err
    with process_group("fsl_core", "ui", "--port", port, "--no-browser") as ui:
        address = f"http://127.0.0.1:{port}"
        assert ui.stdout.readline().startswith(f"{address}/#/experiments/{parent.experiment_id}/")
        with urllib.request.urlopen(
            f"{address}/api/2.0/mlflow/runs/get?run_id={parent.run_id}"
        ) as a:
            assert json.load(a)["run"]["info"]["run_name"] == "table"
        report = f"{address}/get-artifact?path=report.html&run_uuid={parent.run_id}"
        with urllib.request.urlopen(report) as answer:
            assert answer.read() == (result.folder / "report.html").read_bytes()
        ui.terminate()
        assert ui.wait() == 0
        with pytest.raises(OSError):
            urllib.request.urlopen(f"{address}/health")


@pytest.mark.warns("can't log to MLflow at http://127.0.0.1")
@pytest.mark.slow
def test_a_lost_server_costs_one_warning_and_is_caught_up_later(
    fsl, tiny_recipe, tiny_run, databases, monkeypatch, capsys
):
    port, network = free_port(), pytest.MonkeyPatch()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(mlflow_tracker, "SECONDS_BETWEEN_BATCHES", 0)
    shutil.copy(databases[0] / "mlflow.db", "server.db")

    class CableCut:
        @hookimpl
        def fsl_train_metrics(self, stage, step):
            if (stage, step) == ("pretrain", 2):
                network.setattr("requests.Session.request", Mock(side_effect=ConnectionError))

    with mlflow_server(port):
        try:
            cut = run(tiny_recipe, ["tracker=mlflow"], out="cut", listeners=[CableCut()])
        finally:
            network.undo()
        out, err = capsys.readouterr()
        assert (out, err.lower().count("warning")) == ("", 1) and "`fsl log cut`" in err
        assert cut.results.metrics == tiny_run.results.metrics
        assert logged_runs()[1]["castle: cut"].info.status == "RUNNING"
        assert fsl("log", "cut").code == 0
        client, runs = logged_runs()
        assert list(runs) == ["castle: cut"]
        assert_complete(client, runs["castle: cut"], "cut")
    assert list(Path("uploads").rglob("weights.safetensors")) and not Path("runs").exists()
    code, _, err = fsl("log", "cut")
    assert code == 1 and f"can't log to MLflow at http://127.0.0.1:{port}" in err
    assert "Connection refused" in err


def test_a_resumed_run_stays_one_run_and_odd_names_lose_nothing(fsl, tiny_recipe, client):
    class Stop:
        @hookimpl
        def fsl_stage_end(self, run):
            run.emit("fsl_train_metrics", stage="meta", step=0, metrics={"acc@1": 5.0})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tiny_recipe, ["tracker=mlflow"], out="run", listeners=[Stop()])
    (stopped,) = logged_runs()[1].values()
    assert (stopped.info.status, stopped.data.metrics["meta/acc_1"]) == ("KILLED", 5)
    run(tiny_recipe, ["tracker=mlflow", "checkpoint_seconds=9"], out="run", resume=True)
    client, runs = logged_runs()
    assert_complete(client, runs.pop("castle: run"), "run")
    assert not runs

    client.delete_experiment(stopped.info.experiment_id)
    code, _, err = fsl("log", "run")
    assert code == 2 and "was deleted" in err
    assert fsl("log", "run", "tracker.experiment=again").code == 0
    assert_complete(client, logged_runs("again")[1]["castle: run"], "run")


def test_a_run_without_a_tracker_can_be_logged_later(fsl, tiny_run, client, monkeypatch):
    client = type(client)
    from mlflow.exceptions import MlflowException

    def lose_the_race(*_):
        monkeypatch.setattr(client, "log_inputs", log_inputs)
        raise MlflowException("UNIQUE constraint failed: datasets.digest")

    log_inputs = client.log_inputs
    monkeypatch.setattr(client, "log_inputs", lose_the_race)
    assert "not a finished run" in fsl("log", "absent").err
    assert fsl("eval", tiny_run.folder, "--out", "later").code == 0
    assert fsl("log", "later").code == 0
    logged = logged_runs()[1]["castle: later"]
    assert HM in logged.data.metrics and logged.inputs.dataset_inputs


def test_a_project_folder_may_be_renamed_to_anything(fsl, tiny_run, databases, tmp_path):
    name = "which one? #1 100%41"
    shutil.copytree(databases[0], "before/runs")
    for each in "ab":
        shutil.copytree(tiny_run.folder, f"before/runs/{each}")
    with chdir("before"):
        assert fsl("log", "runs/a").code == 0
    with chdir(Path("before").rename(name)):
        assert fsl("log", "runs/b").code == 0
        assert fsl("log", "runs/a").code == fsl("log", "runs/a").code == 0
        client, logged = logged_runs()
        for each in "ab":
            assert_complete(client, logged[f"castle: {each}"], f"runs/{each}")
        assert list(logged_runs("image_folder (before move 1)")[1]) == ["castle: a"]
        assert len(list(Path("runs/mlflow-artifacts").rglob("results.json"))) == 3
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.warns("the cable came out")
@pytest.mark.parametrize("fault", ["kill", "upload"])
def test_resuming_finishes_the_report_and_the_tracking(fault, tiny_recipe, client):
    def fail(*_, **__):
        raise OSError("the cable came out")

    with pytest.MonkeyPatch.context() as patch:
        if fault == "kill":  # nothing after results.json happens
            patch.setattr("fsl_core.runs.reporter.Reporter.write", lambda *_: None)
            patch.setattr("fsl_plugins.trackers.mlflow_run.LoggedRun.finish", lambda *_: None)
        else:
            patch.setattr("mlflow.MlflowClient.log_artifact", fail)
        run(tiny_recipe, ["tracker=mlflow"], out="a")
    assert (
        logged_runs()[1]["castle: a"].info.status == {"kill": "RUNNING", "upload": "FAILED"}[fault]
    )
    run(tiny_recipe, ["tracker=mlflow"], out="a", resume=True)
    client, logged = logged_runs()
    assert_complete(client, logged["castle: a"], "a")


def test_long_or_similar_names_differ_in_the_ten_characters_that_compare_plots():
    from fsl_plugins.trackers.mlflow_run import _abbreviate

    names = [f"{method}{end}" for method in list_builtin_methods() for end in ("", "_last_block")]
    names += [f"castle_last_block, shots=1, trial {number}" for number in range(1, 21)]
    assert len({_abbreviate(name)[:10] for name in names}) == len(names)
    assert all(_abbreviate(name).endswith(name) for name in names)
    assert (_abbreviate("protonet"), _abbreviate("centred_cosine")[:8]) == ("protonet", "centCos~")
