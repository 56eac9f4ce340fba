"""A run's or a sweep's folder as an MLflow run. Import this in `Store.session`: it is slow."""

import base64
import math
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from fsl_core import (
    Results,
    digest,
    read_curves,
    read_json,
    read_settings,
    read_sweep,
    run_folders,
    shareable,
    write_json,
)
from fsl_plugins.trackers.mlflow_artifacts import shareable_files
from fsl_plugins.trackers.mlflow_store import UPLOAD_SECONDS, Store

LINK_FORMAT = 1
MAX_PARAMETER_LENGTH = 6000
PLOTTED_LENGTH = 10

HEADLINE = "Headline"
"""A metric, and a parameter that names it. MLflow's compare view starts on the metric that was
logged first, and on the three differing parameters that sort first, which capitals do."""

Point = tuple[str, float, int]
"""A metric's key, value and step."""


class LoggedRun:
    """The MLflow run that a folder's mlflow.json names, or a new one if this store lacks it."""

    def __init__(self, store: Store, folder: Path, experiment: str | None) -> None:
        self.store, self.client, self.folder = store, store.connect(), folder
        self.sweep = read_sweep(folder)
        self.settings = {} if self.sweep else shareable(read_settings(folder))
        self.run = self._linked() or self._create(experiment)
        self.id: str = self.run.info.run_id

    def start(self) -> None:
        """Mark the run as running, and log its new parameters: MLflow refuses to change one."""
        named = {"Label": "name", "Method": "method.name"}
        leading = {}
        if self.settings:
            leading = {shown: _abbreviate(str(self.settings[n])) for shown, n in named.items()}
            # The last keeps the recipe's own long names out of the three.
            leading |= {"Run": self.id[:8], "Settings": f"#{digest(self.settings)[:8]}"}
        params = [
            Param(_key(name), str(value)[:MAX_PARAMETER_LENGTH])
            for name, value in (leading | self.settings).items()
            if _key(name) not in self.run.data.params
        ]
        self.client.log_batch(self.id, params=params)
        self.client.update_run(self.id, "RUNNING")

    def log(self, points: Iterable[Point]) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(self.id, [Metric(_key(k), v, now, step) for k, v, step in points])

    def finish(self, with_model: bool) -> None:
        """Log all that the finished folder holds and the store doesn't."""
        if self.sweep:
            failed = any(run["error"] for run in self.sweep["runs"])
            stopped = run_folders([self.folder])[1]
            status = "FAILED" if failed else "KILLED" if stopped else "FINISHED"
        else:
            has_results = (self.folder / "results.json").exists()  # a dropped trial has none
            with self.store.session():
                self._log_curves()
                if has_results:
                    self._log_results(Results.load(self.folder))
            status = "FINISHED" if has_results else "KILLED"
        try:
            with self.store.session(UPLOAD_SECONDS):
                for path, place in shareable_files(self.folder, with_model):
                    self.client.log_artifact(self.id, str(path), place)
        except Exception:
            self.end("FAILED")  # until a later upload works
            raise
        self.end(status)

    def end(self, status: str) -> None:
        with self.store.session():
            self.client.set_terminated(self.id, status)

    def _log_curves(self) -> None:
        """A stage that was shared, or trained while the store was away, was never logged live."""
        points = []
        for stage, curve in read_curves(self.folder).items():
            for name in {name for point in curve for name in point} - {"step"}:
                key = _key(f"{stage}/{name}")
                steps = {each.step for each in self.client.get_metric_history(self.id, key)}
                missing = [p for p in curve if name in p and p["step"] not in steps]
                points += [(key, point[name], int(point["step"])) for point in missing]
        self.log(points)

    def _log_results(self, results: Results) -> None:
        known, points = self.client.get_run(self.id).data, []
        logged = known.metrics
        for key, value in results.metrics.items():
            both = {key: value["mean"], key.replace("/", "_ci95/", 1): value["ci95"]}
            points += [
                (k, v, 0) for k, v in both.items() if v is not None and _key(k) not in logged
            ]
        if HEADLINE not in known.params and (headline := results.headline):
            self.log([(HEADLINE, results.metrics[headline]["mean"], 1)])
            self.client.log_param(self.id, HEADLINE, headline)
        self.log(points)
        about = shareable(results.provenance)
        data = about["data"]
        tags = {
            "data_fingerprint": data["fingerprint"],
            "trained_on_novel": about["trained_on_novel"],
            "smoke": about["smoke"],
            "device": about["device"]["name"],
            "mlflow.note.content": "\n\n".join(about["caveats"]),
        }
        self.client.log_batch(self.id, tags=[RunTag(k, str(v)) for k, v in tags.items()])
        inputs = [DatasetInput(Dataset(data["name"], data["fingerprint"], "code", "{}"))]
        try:
            self.client.log_inputs(self.id, inputs)
        except MlflowException:  # two runs added the data set at once; now it is there to be found
            self.client.log_inputs(self.id, inputs)

    def _linked(self) -> Any:
        link = self.folder / "mlflow.json"
        run = self._find(read_json(link, LINK_FORMAT)["run_id"]) if link.exists() else None
        if run and self.store.has_left(self.client.get_experiment(run.info.experiment_id)):
            return None
        return run

    def _find(self, run_id: str) -> Any:
        """Return the run of that id, or None if this store lacks it or it was deleted."""
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run.info.lifecycle_stage == "active" else None

    def _create(self, experiment: str | None) -> Any:
        folder, settings = self.folder.resolve(), self.settings
        tags = {"folder": folder.name, "mlflow.source.name": "fsl"}
        if self.sweep:
            name, dataset = folder.name, shareable(self.sweep["dataset"])
        else:
            tags |= {kind: settings[f"{kind}.name"] for kind in ("method", "backbone", "dataset")}
            tags |= {"seed": str(settings["seed"]), "label": str(settings["name"])}
            name, dataset = f"{tags['method']}: {folder.name}", tags["dataset"]
        sweep = read_sweep(folder.parent)
        if sweep and any(run["folder"] == folder.name for run in sweep["runs"]):
            parent = LoggedRun(self.store, folder.parent, experiment)
            tags |= {"mlflow.parentRunId": parent.id, "sweep": shareable(sweep["name"])}
            name = f"{tags['label']}, seed {tags['seed']}"
            experiment_id = parent.run.info.experiment_id
        else:
            active = mlflow.active_run()
            if outer := active and self._find(active.info.run_id):
                tags["mlflow.parentRunId"] = outer.info.run_id
                experiment = experiment or self.client.get_experiment(outer.info.experiment_id).name
            experiment = experiment or self._chosen_experiment() or dataset
            experiment_id = self.store.experiment(self.client, experiment)
        run = self.client.create_run(experiment_id, tags=tags, run_name=name)
        # A sweep has it too, since that view wants a metric that all the ticked runs share.
        self.client.log_metric(run.info.run_id, HEADLINE, math.nan)
        write_json(folder / "mlflow.json", {"run_id": run.info.run_id}, LINK_FORMAT)
        return run

    def _chosen_experiment(self) -> str | None:
        """Return the name of the experiment that the program or the environment chose, if any."""
        if not (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            return os.environ.get("MLFLOW_EXPERIMENT_NAME")
        # `mlflow.set_experiment` sets that variable, to an id of the store that the program uses.
        is_programs = chosen == getattr(mlflow.tracking.fluent, "_active_experiment_id", None)
        return str((mlflow if is_programs else self.client).get_experiment(chosen).name)


def _abbreviate(name: str) -> str:
    """Put a short form before a long name: `castle_last_block` gets `casLaBl~` and a hash.

    MLflow's compare view cuts names, and mislabels an axis on which two then agree.
    """
    if len(name) <= PLOTTED_LENGTH:
        return name
    values = re.sub(r"[\w.]+=", "", name)  # of a label such as `castle, shots=1`
    words, room = re.findall(r"[^\W_]+", values), PLOTTED_LENGTH - 3
    while sum(map(len, words)) > room:
        longest = max(range(len(words)), key=lambda at: (len(words[at]), at))
        words[longest] = words[longest][:-1]
    short = "".join([*words[:1], *(word.capitalize() for word in words[1:])])
    mark = base64.b64encode(bytes.fromhex(digest(name)), b"+-").decode()[:2]
    return f"{short}~{mark} {name}"


def _key(name: str) -> str:
    """Replace the characters that MLflow forbids: one `acc@1` would lose a whole batch."""
    return re.sub(r"[^\w./ -]", "_", name)
