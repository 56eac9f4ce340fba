"""Runs on a Slurm cluster, through submitit."""

import importlib.util
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from fsl_core import (
    Job,
    Launcher,
    RunError,
    Several,
    UserError,
    counted,
    digest,
    note,
    read_json,
    write_json,
)

TICKET_FORMAT = 1
MAX_ARRAY_SIZE = 1000
"""Slurm's own limit, unless a cluster changes it."""
MAX_TIMEOUTS = 100
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 1.0, 30.0
MAX_SILENT_POLLS = 20
USERS_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")
"""How the variables begin that say where to submit. Slurm's others describe a running job."""


class Slurm(Launcher):
    """Submits job arrays. They go on when you log out, and `--resume` collects them."""

    name, is_remote = "slurm", True

    class Options(Launcher.Options):
        jobs: PositiveInt = 256
        """Runs at a time, in each array. `--jobs` is short for it."""
        partition: str | None = None
        """By default, the cluster's."""
        account: str | None = Field(None, coerce_numbers_to_str=True)
        """The account to charge."""
        qos: str | None = None
        """The quality of service."""
        constraint: str | None = None
        """Features that a node must have."""
        timeout_min: int = Field(240, ge=3)
        """A job's time limit, in minutes. At the limit it is queued again, and goes on."""
        gpus_per_node: NonNegativeInt | None = Field(None, le=1)
        """A run uses one GPU at most. By default it asks for one if the partition has any."""
        cpus_per_task: PositiveInt | None = None
        """A job's cores. By default, the cluster decides."""
        mem_gb: PositiveInt | None = None
        """A job's memory. By default, the cluster decides."""
        setup: Several[str] = []
        """Shell commands that each job runs first, such as `module load cuda`."""
        additional_parameters: dict[str, Any] = {}
        """Other options of `sbatch`, such as `{exclude: node7}`."""

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._ids: dict[Job, str | None] = {}
        """Slurm's id of each job that is yet to be returned. A finished one needs none."""
        self._flags: dict[str, Any] = {}

    def check(self) -> None:
        if not importlib.util.find_spec("submitit"):
            raise UserError(
                "the launcher slurm needs submitit. Install fsl with its extra `slurm`."
            )
        if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
            raise UserError(f"there is no {missing[0]} here. Run this on a cluster's login node.")
        try:
            self._flags = self._list_flags()
            flags = (f"--{k}" if v is True else f"--{k}={v}" for k, v in self._flags.items())
            _call("sbatch", "--test-only", *flags, "--wrap=true")
        except RunError as error:
            raise UserError(f"Slurm won't take these jobs. {error} Check `launcher`.") from None

    def submit(self, jobs: Sequence[Job]) -> None:
        queued, waiting = _list_queue(jobs[0]), []
        for job in jobs:
            earlier = _read_ticket(job).get("id")
            self._ids[job] = earlier if earlier in queued else None
            if not (self._ids[job] or job.is_finished):
                waiting.append(job)
        while waiting:
            unsent = {job.folder for job in waiting}
            ready = [job for job in waiting if unsent.isdisjoint(job.after)][:MAX_ARRAY_SIZE]
            self._submit_array(ready)
            waiting = [job for job in waiting if not self._ids[job]]

    def wait(self) -> list[tuple[Job, str | None]]:
        seconds, silences = MIN_POLL_SECONDS, 0
        while not (ended := [job for job, number in self._ids.items() if not number]):
            try:
                queued, silences = _list_queue(next(iter(self._ids))), 0
            except RunError:  # a busy controller drops requests now and then
                if (silences := silences + 1) == MAX_SILENT_POLLS:
                    raise
                queued = {number for number in self._ids.values() if number}
            time.sleep(seconds)  # after the question, so that an ended job's files have arrived
            seconds = min(1.2 * seconds, MAX_POLL_SECONDS)
            self._ids = {job: n if n in queued else None for job, n in self._ids.items()}
        self._ids = {job: number for job, number in self._ids.items() if number}
        return [(job, None if job.is_finished else _explain_failure(job)) for job in ended]

    def close(self) -> None:
        if left := [job for job, number in self._ids.items() if number]:
            note(
                f"Slurm goes on with {counted(len(left), 'job')}. To stop them: "
                f"scancel --name {_name_jobs(left[0])}"
            )

    def _list_flags(self) -> dict[str, Any]:
        options = self.options
        gpus = self._has_gpus() if options.gpus_per_node is None else options.gpus_per_node
        flags = options.model_dump(include={"partition", "account", "qos", "constraint"}) | {
            "time": options.timeout_min,
            "gres": "gpu:1" if gpus else None,
            "cpus-per-task": options.cpus_per_task,
            "mem": options.mem_gb and f"{options.mem_gb}G",
            "requeue": True,
        }
        flags |= {name.replace("_", "-"): v for name, v in options.additional_parameters.items()}
        return {name: v for name, v in flags.items() if v is not None and v is not False}

    def _has_gpus(self) -> bool:
        """Tell whether the partition has GPUs, unless the options ask for some in their own way."""
        if any("gpu" in name for name in self.options.additional_parameters):
            return False
        chosen = (self.options.partition or "").split(",")
        lines = (line.split() for line in _call("sinfo", "-h", "-o", "%P %G").splitlines())
        return any(
            "gpu" in resources
            for name, resources in lines
            if (name.rstrip("*") in chosen if self.options.partition else name.endswith("*"))
        )

    def _submit_array(self, jobs: list[Job]) -> None:
        import submitit

        needed = {folder for job in jobs for folder in job.after}
        ids = [number for job, number in self._ids.items() if number and job.folder in needed]
        executor = submitit.SlurmExecutor(_find_ticket(jobs[0]).parent, MAX_TIMEOUTS)
        executor.update_parameters(
            job_name=_name_jobs(jobs[0]),
            time=self.options.timeout_min,
            array_parallelism=self.options.jobs,
            # If one of those fails or is cancelled, the first of these takes its stage over.
            dependency=":".join(["afterany", *ids]) if ids else None,
            setup=self.options.setup,
            stderr_to_stdout=True,
            additional_parameters=self._flags,
        )
        # Our flags are in the script, and a variable such as SBATCH_PARTITION would go over them.
        flagged = {f"SBATCH_{name.upper()}" for name in (*self._flags, "job_name", "timelimit")}
        kept = {k: v for k, v in os.environ.items() if k.startswith(USERS_VARIABLES)}
        with submitit.helpers.clean_env():  # this process may be in a job of its own
            os.environ.update({k: v for k, v in kept.items() if k not in flagged})
            sent = executor.submit_array([_Task(job) for job in jobs])
        for job, each in zip(jobs, sent, strict=True):
            self._ids[job] = each.job_id
            write_json(_find_ticket(job), {"id": each.job_id}, TICKET_FORMAT)
        array = sent[0].job_id.partition("_")[0]
        note(f"Slurm has {counted(len(jobs), 'run')} as job {array}. You may log out.")


@dataclass
class _Task:
    """A job as submitit runs it."""

    job: Job

    def __call__(self) -> None:
        if cause := self.job():
            ticket = _read_ticket(self.job) | {"error": cause}
            write_json(_find_ticket(self.job), ticket, TICKET_FORMAT)

    def checkpoint(self) -> Any:
        """Ask to be queued again, when pre-empted or out of time. The run has its checkpoints."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _find_ticket(job: Job) -> Path:
    """Name the file that has a job's id and any failure, beside the logs of its sweep's jobs."""
    return job.folder.parent / "slurm" / f"{job.folder.name}.json"


def _read_ticket(job: Job) -> dict[str, Any]:
    path = _find_ticket(job)
    return read_json(path, TICKET_FORMAT) if path.exists() else {}


def _explain_failure(job: Job) -> str:
    ticket = _read_ticket(job)
    log = _find_ticket(job).with_name(f"{ticket['id']}_0_log.out")
    return str(
        ticket.get("error") or f"Slurm's job {ticket['id']} was cancelled or died. See {log}"
    )


def _name_jobs(job: Job) -> str:
    """Name all the jobs of one sweep alike."""
    return f"fsl-{digest(str(job.folder.parent.resolve()))[:8]}"


def _list_queue(job: Job) -> set[str]:
    """List the ids of a sweep's jobs that wait or run. Not every cluster has `sacct`."""
    return set(_call("squeue", "-h", "-a", "-r", "-o", "%i", "--name", _name_jobs(job)).split())


def _call(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"{command[0]} says: {' '.join(done.stderr.split()).rstrip('.')}.")
    return done.stdout
