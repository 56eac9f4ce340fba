"""MLflow's user interface, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import webbrowser

from fsl_core import RunError, UserError, note
from fsl_plugins.trackers.mlflow_store import ENVIRONMENT, Store

HOST = "127.0.0.1"
SERVER_ENVIRONMENT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
"""Its job runners, which are for language models, are several more processes."""


def serve(store: Store, port: int, browser: bool) -> None:
    """Print the address once it answers, and serve until interrupted."""
    if store.is_databricks:
        raise UserError("the store is in Databricks. Open Experiments in your workspace there.")
    if store.is_server:
        note("MLFLOW_TRACKING_URI names a server, which has its own user interface.")
        _announce(str(store), browser)
        return
    if store.database and not store.database.exists():
        raise UserError(
            f"there is no store {store.database}. Go to the folder in which you ran `fsl run`, "
            "or set MLFLOW_TRACKING_URI."
        )
    _check_free(port)
    address = f"http://{HOST}:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning", "--no-serve-artifacts"]
    command += ["--default-artifact-root", store.artifacts] if store.artifacts else []
    # In the environment, since a password on a command line is there for every user to read.
    backend = {"MLFLOW_BACKEND_STORE_URI": store.uri}
    environment = {**ENVIRONMENT, **SERVER_ENVIRONMENT, **os.environ, **backend}
    note(f"Starting MLflow on {store}. Ctrl-C stops it.")
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                if page := _newest_experiment(address):
                    _announce(page, browser)
                    break
                time.sleep(0.2)
            if server.wait():
                raise RunError(f"MLflow's server stopped with exit status {server.returncode}.")
        except KeyboardInterrupt:
            pass
        finally:
            _stop(server)


def _stop(server: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":  # `terminate` gives MLflow no chance to stop its web server
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(server.pid)], capture_output=True)
    server.terminate()


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"can't listen on port {port}: {cause}. Give another --port.") from error


def _newest_experiment(address: str) -> str | None:
    """The page with its table of runs, or None until the server answers."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    search = f"{address}/api/2.0/mlflow/experiments/search?max_results=1"
    try:
        with without_proxy.open(search, timeout=30) as answer:
            found = json.load(answer).get("experiments")
    except urllib.error.HTTPError:
        found = None
    except OSError:
        return None
    if not found:
        return address
    return f"{address}/#/experiments/{found[0]['experiment_id']}/runs?workflowType=machine_learning"


def _announce(address: str, browser: bool) -> None:
    print(address, flush=True)
    if browser:
        webbrowser.open(address)
