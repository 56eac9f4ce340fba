"""MLflow's user interface, on loopback."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
import webbrowser

from fsl_core import UserError
from fsl_core.console import note
from fsl_core.errors import RunError
from fsl_plugins.trackers.mlflow_store import ENVIRONMENT, Store

HOST = "127.0.0.1"
SERVER_ENVIRONMENT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
"""Its job runners, which are for language models, are several more processes."""


def serve(store: Store, port: int, browser: bool) -> None:
    """Print the address once it answers, and serve until interrupted."""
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
            while server.poll() is None and not _answers(address):
                time.sleep(0.2)
            if server.poll() is None:
                _announce(address, browser)
            if server.wait():
                raise RunError(f"MLflow's server stopped with exit status {server.returncode}.")
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"can't listen on port {port}: {cause}. Give another --port.") from error


def _answers(address: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        without_proxy.open(f"{address}/health", timeout=5).close()
    except OSError:
        return False
    return True


def _announce(address: str, browser: bool) -> None:
    print(address, flush=True)
    if browser:
        webbrowser.open(address)
