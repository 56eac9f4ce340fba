"""Runs on this machine."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

import torch

from fsl_core import Job, Launcher, note
from fsl_core.data import follow_parent

PROCESS_DIED = "its process died, perhaps for want of memory. Try fewer --jobs."


class Local(Launcher):
    """Runs in this process, or with `jobs` in several, which take a GPU each in turn."""

    name = "local"

    def __init__(self, options: Launcher.Options) -> None:
        super().__init__(options)
        self._waiting: list[Job] = []
        self._running: dict[Future[str | None], tuple[int, Job]] = {}
        # A pool for each process, so that one's death fails no other's job.
        self._workers: dict[int, ProcessPoolExecutor] = {}
        self._strangers = set(multiprocessing.active_children())

    def check(self) -> None:
        if self.options.jobs < (cards := len(_list_gpus())):
            note(f"There are {cards} GPUs, and --jobs {cards} would give each a run.")

    def submit(self, jobs: Sequence[Job]) -> None:
        self._waiting += jobs

    def wait(self) -> list[tuple[Job, str | None]]:
        if self.options.jobs == 1:
            job = self._waiting.pop(0)
            return [(job, job())]
        busy = {worker for worker, _ in self._running.values()}
        for worker in range(self.options.jobs):
            if self._waiting and worker not in busy:
                self._start(worker)
        return [self._collect(each) for each in wait(self._running, None, FIRST_COMPLETED).done]

    def close(self) -> None:
        if self._running:
            for process in set(multiprocessing.active_children()) - self._strangers:
                process.terminate()  # one that is training saves its step first
        for pool in self._workers.values():
            pool.shutdown(cancel_futures=True)

    def _start(self, worker: int) -> None:
        """Give a worker a job, and if it can, one that wouldn't wait for another's stage."""
        unfinished = {job.folder for job in self._waiting}
        unfinished |= {job.folder for _, job in self._running.values()}
        job = min(self._waiting, key=lambda job: len(unfinished.intersection(job.after)))
        self._waiting.remove(job)
        if worker not in self._workers:
            gpus, threads = _list_gpus(), max(torch.get_num_threads() // self.options.jobs, 1)
            own = threads, gpus[worker % len(gpus)] if len(gpus) > 1 else None
            context = multiprocessing.get_context("spawn")  # CUDA doesn't survive a fork
            self._workers[worker] = ProcessPoolExecutor(1, context, _set_up_worker, own)
        self._running[self._workers[worker].submit(_run_or_exit, job)] = worker, job

    def _collect(self, future: Future[str | None]) -> tuple[Job, str | None]:
        worker, job = self._running.pop(future)
        if isinstance(future.exception(), BrokenExecutor):
            self._workers.pop(worker).shutdown()
            return job, PROCESS_DIED
        return job, future.result()


def _list_gpus() -> list[str]:
    """Name the GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` does."""
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")
    return [str(card) for card in range(torch.cuda.device_count())]


def _set_up_worker(threads: int, gpu: str | None) -> None:
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    follow_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its tracker is told
    torch.set_num_threads(threads)
    logging.getLogger("fsl_core").setLevel(logging.ERROR)  # bars would overwrite each other


def _run_or_exit(job: Job) -> str | None:
    try:
        return job()
    except KeyboardInterrupt:
        os._exit(1)
