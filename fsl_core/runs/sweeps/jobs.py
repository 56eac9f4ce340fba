"""Carrying out a sweep's runs, one at a time or in several processes."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fsl_core.allocator import keep_freed_memory
from fsl_core.console import note, stderr
from fsl_core.data.io.parallel import follow_parent
from fsl_core.errors import RunError, UserError
from fsl_core.recipe.load import validate
from fsl_core.recipe.settings import Settings
from fsl_core.runs.execute import execute
from fsl_core.runs.plan import Plan

PROCESS_DIED = "a process of the sweep died, perhaps for want of memory. Try fewer --jobs."

Outcome = tuple[Path, str | None]
"""A run's folder, and why it failed if it did."""


@dataclass(frozen=True)
class Job:
    """One planned run of a sweep."""

    plan: Plan
    folder: Path
    stages: Path

    def attempt(self) -> str | None:
        """Carry the run out, and return the cause of its failure, if any."""
        try:
            execute(replace(self.plan), self.folder, True, self.stages)  # the copy holds the data
        except (UserError, RunError) as error:
            return str(error)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """The recipe travels as plain values, since a plugin file's classes can't be pickled."""
        plan = self.plan.recipe.plain(), self.plan.smoke, self.plan.caveats
        return _job_from_plain, (*plan, self.folder, self.stages)


def attempt_all(work: Sequence[Job], processes: int) -> Iterator[Outcome]:
    """Each job's outcome, as it ends."""
    if processes > 1:
        yield from _in_processes(work, min(processes, len(work)))
        return
    for place, job in enumerate(work, 1):
        note(f"run {place} of {len(work)}: {job.folder.name}")
        yield job.folder, job.attempt()


def _in_processes(work: Sequence[Job], processes: int) -> Iterator[Outcome]:
    note(f"{len(work)} runs, {processes} at a time")
    threads = max(torch.get_num_threads() // processes, 1)
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")  # CUDA doesn't survive a fork
    with ProcessPoolExecutor(processes, context, _start_worker, (threads,)) as pool:
        try:
            folders = {pool.submit(_attempt_or_exit, job): job.folder for job in work}
            for place, future in enumerate(as_completed(folders), 1):
                note(f"ended {place} of {len(work)}: {folders[future].name}")
                died = isinstance(future.exception(), BrokenExecutor)
                yield folders[future], PROCESS_DIED if died else future.result()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # one that is training saves its step first
            pool.shutdown(cancel_futures=True)
            raise


def _attempt_or_exit(job: Job) -> str | None:
    """A worker that survived its interruption would take the next job."""
    try:
        return job.attempt()
    except KeyboardInterrupt:
        os._exit(1)


def _start_worker(threads: int) -> None:
    follow_parent()
    keep_freed_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its tracker is told
    torch.set_num_threads(threads)
    stderr.quiet = True  # several processes' bars would overwrite each other


def _job_from_plain(
    recipe: dict[str, Any], smoke: bool, caveats: list[str], folder: Path, stages: Path
) -> Job:
    return Job(Plan(validate(Settings(recipe)), smoke, caveats), folder, stages)
