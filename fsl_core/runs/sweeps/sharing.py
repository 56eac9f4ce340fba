"""The stages that the jobs of a sweep or a search have in common."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from fsl_core.errors import counted
from fsl_core.interfaces.method import PRETRAIN
from fsl_core.runs.launching import Job
from fsl_core.training.store import StageStore

NAMED_RUNS = 6
"""Of those that share a stage, in a dry run's list."""


def group_by_stage(jobs: Iterable[Job]) -> dict[tuple[str, str], list[Job]]:
    """List the jobs that have each stage, by the stage's name and the hash of its settings."""
    groups = defaultdict(list)
    for job in jobs:
        for stage in job.plan.recipe.identify_stages().items():
            groups[stage].append(job)
    return groups


def order_by_stage(jobs: Sequence[Job]) -> None:
    """Set each job's `after`. The shortest job that needs a stage trains it, for all the others."""
    trained = StageStore(jobs[0].stages).list_finished() if jobs else {}
    unfinished = sorted((job for job in jobs if not job.is_finished), key=_count_steps)
    for (_, settings), (first, *others) in group_by_stage(unfinished).items():
        for job in () if settings in trained else others:
            job.after = list(dict.fromkeys([*job.after, first.folder]))


def discard_unshared(jobs: Sequence[Job]) -> None:
    """Delete each stage that served one finished job. A pre-training may yet serve added ones."""
    store = StageStore(jobs[0].stages)
    trained = store.list_finished()
    for (name, settings), (job, *others) in group_by_stage(jobs).items():
        is_kept = others or job.plan.recipe.stages[name].objective == PRETRAIN
        if job.is_finished and settings in trained and not is_kept:
            store.discard(trained[settings])


def describe_work(jobs: Sequence[Job]) -> list[str]:
    """Write a line for each job and each shared stage, which says whether it is done."""
    trained, width = StageStore(jobs[0].stages).list_finished(), 7
    lines = [f"{counted(len(jobs), 'run')}, {sum(job.is_finished for job in jobs)} done:"]
    for job in jobs:
        state = "done" if job.is_finished else "begun" if _is_begun(job.folder) else "to do"
        recipe = job.plan.recipe
        work = ", ".join(
            f"{name} already trained"
            if settings in trained and not job.is_finished
            else f"{name} for {counted(recipe.stages[name].steps, 'step')}"
            for name, settings in recipe.identify_stages().items()
        )
        lines.append(f"  {state:{width}}{job.folder.name}: {work or 'no training'}")
    shared = {stage: own for stage, own in group_by_stage(jobs).items() if len(own) > 1}
    lines.append(f"{counted(len(shared), 'shared stage')}{':' if shared else '.'}")
    for (name, settings), own in shared.items():
        state = "done" if settings in trained or all(job.is_finished for job in own) else "to do"
        users = ", ".join(job.folder.name for job in own[:NAMED_RUNS])
        rest = f" and {len(own) - NAMED_RUNS} more" * (len(own) > NAMED_RUNS)
        lines.append(f"  {state:{width}}{name}: {users}{rest}")
    return lines


def _is_begun(folder: Path) -> bool:
    return (folder / "run.json").exists()


def _count_steps(job: Job) -> int:
    return sum(stage.steps for stage in job.plan.recipe.stages.values())
