"""The loop of a search: it proposes trials, launches them, and takes in their outcomes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fsl_core.console import note, warn
from fsl_core.errors import UserError, counted
from fsl_core.runs.execute import record
from fsl_core.runs.launching import Job, Launcher
from fsl_core.runs.sweeps.grid import MAX_RUNS, as_text
from fsl_core.runs.sweeps.plan import name_folders
from fsl_core.runs.sweeps.sharing import describe_work, order_by_stage
from fsl_core.runs.tuning.ledger import Ledger, name_trial
from fsl_core.runs.tuning.optimizer import propose
from fsl_core.runs.tuning.search import Search, Trial
from fsl_core.runs.tuning.trial import TRIAL, TrialJob


@dataclass
class Tuner:
    """Keeps a launcher busy until every row has had its `trials`."""

    ledger: Ledger
    trials: int
    stages: Path
    _jobs: dict[str, TrialJob] = field(default_factory=dict)

    def run(self, launcher: Launcher) -> None:
        known = ((search, trial) for search in self.ledger.searches for trial in search.trials)
        new = [(search, trial) for search, trial in known if trial.state == "running"]
        running: dict[Job, tuple[Search, Trial]] = {}
        while True:
            new += self._propose(launcher.options.jobs - len(running) - len(new))
            jobs = {job: each for each in new if (job := self._plan(*each))}
            self.ledger.write()
            if jobs:
                order_by_stage(list(jobs))
                launcher.submit(list(jobs))
            running.update(jobs.items())
            if not (running or new):
                return
            new = []
            for ended, cause in launcher.wait() if running else ():
                self._collect(cause, *running.pop(ended))

    def describe(self) -> list[str]:
        """List the spaces, and the trials as they would be if all began at once."""
        lines = []
        for search in self.ledger.searches:
            lines.append(f"{search.label}: {search.budget} of {counted(self.trials, 'trial')} done")
            lines += (f"  {each}" for each in as_text(search.plain_space))
        self._propose(MAX_RUNS)
        return lines + describe_work(self.list_jobs())

    def list_jobs(self) -> list[TrialJob]:
        """List the job of every trial that is possible, whether it has ended or not."""
        known = ((search, trial) for search in self.ledger.searches for trial in search.trials)
        possible = ((search, trial) for search, trial in known if trial.state != "impossible")
        jobs = (self._jobs.get(trial.folder) or self._plan(s, trial) for s, trial in possible)
        return [job for job in jobs if job]

    def _propose(self, count: int) -> list[tuple[Search, Trial]]:
        """Add up to `count` trials, each to a row that has the fewest."""
        folders, waiting = name_folders(self.ledger.list_labels(), {}), list(self.ledger.searches)
        new: list[tuple[Search, Trial]] = []
        while waiting and len(new) < count:
            search = min(waiting, key=lambda each: len(each.trials))
            if len(search.trials) >= self.trials or (settings := propose(search)) is None:
                waiting.remove(search)
                continue
            trial = Trial(f"{folders[search.label]}{TRIAL}{len(search.trials) + 1:02d}", settings)
            search.trials.append(trial)
            new.append((search, trial))
        return new

    def _plan(self, search: Search, trial: Trial) -> TrialJob | None:
        """Make a trial's job. Settings that are each valid may yet be impossible together."""
        name = name_trial(search.label, search.trials.index(trial) + 1)
        try:
            plan = search.plan(trial.settings)
        except UserError as error:
            trial.state, trial.cause = "impossible", str(error)
            note(f"{name} is impossible: {error}")
            return None
        plan = replace(
            plan, recipe=plan.recipe.changed(name=name), tracks_live=False, is_trial=True
        )
        folder, metric = self.ledger.folder / trial.folder, self.ledger.metric
        self._jobs[trial.folder] = TrialJob(plan, folder, self.stages, metric=metric)
        return self._jobs[trial.folder]

    def _collect(self, cause: str | None, search: Search, trial: Trial) -> None:
        job = self._jobs[trial.folder]
        name = f"{job.plan.recipe.name} ({', '.join(as_text(trial.settings))})"
        if cause:
            trial.state, trial.cause = "failed", cause
            warn(f"{name} failed, and the search goes on: {cause}")
            return
        if drop := job.read_drop():
            trial.state, trial.cause = drop
            note(f"{name} {trial.state}: {trial.cause}")
        else:
            search.score(trial, self.ledger.folder, self.ledger.metric)
            note(f"{name}: {trial.value:.2f}")
        record(job.plan.recipe, job.folder)
