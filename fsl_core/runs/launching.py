"""Jobs, and the launchers that carry them out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import PositiveInt, ValidationError

from fsl_core.allocator import keep_freed_memory
from fsl_core.components.choice import Choice, named
from fsl_core.components.component import Component
from fsl_core.components.options import Options
from fsl_core.errors import RunError, UserError
from fsl_core.recipe.load import explain_mistake, validate
from fsl_core.recipe.reading import read_overrides
from fsl_core.recipe.settings import Settings
from fsl_core.runs.execute import execute
from fsl_core.runs.plan import Plan
from fsl_core.runtime import Runtime


@dataclass(eq=False)
class Job:
    """One run of a sweep or a search. It can be pickled, and carried out in any process."""

    plan: Plan
    """What to run. A launcher needn't look at it."""
    folder: Path
    """The run's folder, in that of its sweep."""
    stages: Path
    """Where the jobs share their stages."""
    after: list[Path] = field(default_factory=list)
    """The folders of the jobs that train stages which this one needs. If it starts before they
    end, it waits for each stage, and its result is the same."""

    def __call__(self) -> str | None:
        """Carry the run out, or go on from where it was stopped.

        Returns:
            The cause of its failure, or None.
        """
        try:
            self._execute(self._copy_plan())
        except (UserError, RunError) as error:
            return str(error)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None

    @property
    def is_finished(self) -> bool:
        """Whether its folder shows that nothing is left to do."""
        return (self.folder / "results.json").exists()

    def _execute(self, plan: Plan) -> None:
        execute(plan, self.folder, True, self.stages)

    def _copy_plan(self) -> Plan:
        """Make a plan to hold the run's data, which the job's own would keep for ever."""
        if isinstance(self.plan, Plan):
            return replace(self.plan)
        keep_freed_memory()  # the job was pickled, so this process is there for jobs alone
        return Plan(**self.plan | {"recipe": validate(Settings(self.plan["recipe"]))})

    def __getstate__(self) -> dict[str, Any]:
        """The recipe travels as plain values, since a plugin file's classes can't be pickled."""
        if not isinstance(self.plan, Plan):
            return vars(self)
        plan = {each.name: getattr(self.plan, each.name) for each in fields(Plan)}
        return vars(self) | {"plan": plan | {"recipe": self.plan.recipe.plain()}}


class Launcher(Component, ABC):
    """Carries out the jobs of `fsl sweep` and `fsl tune`, which name it with `--launcher`."""

    kind = "launcher"
    is_remote: ClassVar[bool] = False
    """Whether jobs run on other machines. This one then needs no GPU, and it alone logs them."""

    class Options(Component.Options):
        jobs: PositiveInt = 1
        """Runs at a time. `--jobs` is short for it."""

    options: Options

    def check(self) -> None:
        """Raise a `UserError` if jobs couldn't start. It is called before any work."""

    @abstractmethod
    def submit(self, jobs: Sequence[Job]) -> None:
        """Queue jobs, and return at once.

        Args:
            jobs: Each is carried out by calling it, best after those that its `after` names.
        """

    @abstractmethod
    def wait(self) -> Iterable[tuple[Job, str | None]]:
        """Wait until a job has ended. It is called while some are yet to be returned.

        Returns:
            The jobs that have ended since the last call, each with the cause of any failure.
        """

    def close(self) -> None:
        """Let go of the jobs. It is called once, at the end or on an interruption."""


class _Section(Options):
    launcher: Choice[Launcher] = named("local")


def split_overrides(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """Separate the overrides of the recipes from those of the launcher."""
    own = [each for each in overrides if each.strip().startswith(("launcher.", "launcher="))]
    return [each for each in overrides if each not in own], own


def choose_launcher(
    choices: Sequence[str | Mapping[str, Any] | None],
    jobs: int | None,
    overrides: Sequence[str],
    plans: Sequence[Plan],
) -> Launcher:
    """Build a launcher, and check that it can carry out some plans.

    Args:
        choices: The launcher as a sweep file and then the caller name it, if they do.
        jobs: Goes over its option of that name.
        overrides: Such as `launcher.partition=gpu`.
        plans: Their plugin files may define it.

    Returns:
        The launcher, with no job yet.
    """
    if jobs is not None and jobs < 1:
        raise UserError(f"--jobs is {jobs}, but it should be at least 1.")
    given = Settings()
    for choice in filter(None, choices):
        given = Settings({"launcher": choice}).over(given)
    given = read_overrides([*overrides, *([f"launcher.jobs={jobs}"] if jobs else [])]).over(given)
    try:
        section = _Section.model_validate(given.values, context=plans[0].recipe.registry())
    except ValidationError as error:
        given.problems += (explain_mistake(each)[1] for each in error.errors())
    if given.problems:
        raise UserError(*given.problems)
    launcher = section.launcher.build()
    launcher.check()
    for device in () if launcher.is_remote else {plan.recipe.device for plan in plans}:
        Runtime.choose(device)
    return launcher
