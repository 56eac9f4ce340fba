"""A run as its listeners see it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fsl_core import distributed
from fsl_core.components.registry import hook_manager
from fsl_core.console import note, warn
from fsl_core.data.decoded import Data
from fsl_core.data.quality.leaks import duplicate_warnings, shared_class_warnings
from fsl_core.episodes.fixed import fixed_shots
from fsl_core.errors import UserError
from fsl_core.evaluation.results import Results
from fsl_core.model.model import Model
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.folder import check_usable, new_folder
from fsl_core.runs.plan import Plan
from fsl_core.runs.problems import find_evaluation_problems
from fsl_core.runtime import Runtime
from fsl_core.training.splits import TrainingData


@dataclass
class Run:
    """A run or an evaluation, with the folder that holds all it produces."""

    folder: Path
    recipe: Recipe
    data: Data
    smoke: bool = False
    caveats: list[str] = field(default_factory=list)
    model: Model | None = None
    """Set once training is over."""
    results: Results | None = None
    """Set once evaluation is over."""

    def __post_init__(self) -> None:
        self.tested = self.data.without_held_out(self.recipe.held_out)
        """What the evaluations see: `data`, or with `evaluate.dataset` another's unseen classes."""
        self.started, self._hooks = time.monotonic(), hook_manager(()).hook

    @property
    def runtime(self) -> Runtime:
        """The device and the precision that the run computes with."""
        return self.data["train"].runtime

    def draw_training_data(self, draw: int) -> TrainingData:
        """Gather what one of the recipe's models trains on.

        Args:
            draw: Which draw of the novel shots, from 0.

        Returns:
            The run's splits, with those shots if a stage trains on them.
        """
        if not self.recipe.trains_on_novel:
            return TrainingData(self.data)
        settings = self.recipe.evaluate
        unseen = self.tested[settings.split]
        shots = fixed_shots(unseen, settings.shots[0], settings.seed, draw)
        return TrainingData(self.data, unseen.take(shots.ravel()))

    def add_caveats(self, caveats: Iterable[str]) -> None:
        """Warn of what readers of the results must know, and keep it for the provenance.

        Args:
            caveats: A sentence or two each.
        """
        for caveat in caveats:
            self.caveats.append(caveat)
            warn(caveat)

    def facts(self) -> dict[str, Any]:
        """Gather what a resumed run must have in common with this one, besides the recipe.

        Returns:
            The content of run.json.
        """
        facts = {
            "smoke": self.smoke,
            "precision": self.runtime.describe()["precision"],
            "data": {name: images.fingerprint for name, images in self.data.items()},
        }
        other = {"tested data": self.tested.fingerprint} if self.recipe.evaluate.dataset else {}
        return facts | other

    @contextmanager
    def listened_to(self, listeners: Iterable[object] = (), tracked: bool = True) -> Iterator[None]:
        """Announce the run's start and end to its tracker, callbacks and plugins.

        Args:
            listeners: Further objects with methods marked `@hookimpl`.
            tracked: Whether the tracker is among them.

        Returns:
            A context, within which `emit` reaches them all.
        """
        recipe = self.recipe
        choices = [recipe.tracker, *recipe.callbacks] if tracked else recipe.callbacks
        chosen = [choice.build() for choice in choices]
        everyone = [*chosen, *recipe.registry().plugins, *listeners]
        self._hooks = hook_manager(everyone if distributed.is_leader() else ()).hook
        self.emit("fsl_run_start")
        try:
            yield
        except BaseException as error:
            self.emit("fsl_run_end", results=None, error=error)
            raise
        self.emit("fsl_run_end", results=self.results, error=None)

    def emit(self, hook: str, **arguments: Any) -> None:
        """Call a hook on all who listen to the run.

        Args:
            hook: Its name, such as `fsl_stage_end`.
            arguments: Its arguments, but for `run`.
        """
        getattr(self._hooks, hook)(run=self, **arguments)


def decoded_run(plan: Plan) -> Run:
    """A run with its images decoded, and no folder yet."""
    data = Data(plan.splits, plan.recipe.preprocess, plan.runtime)
    run = Run(Path(), plan.recipe, data, plan.smoke)
    if plan.recipe.evaluate.dataset:
        tested = Data(plan.with_tested_classes(data.splits), plan.recipe.preprocess, plan.runtime)
        run.tested = tested.without_held_out(plan.recipe.held_out)
    # Leaving copies out may have made a class too small.
    splits = run.tested.splits
    if splits.screen and (problems := find_evaluation_problems(plan.recipe, splits)):
        raise UserError(*problems)
    return run


def open_run(plan: Plan, out: Path | str | None, resume: bool, name: str | None = None) -> Run:
    """Decode the data, and only then make a folder, so that bad images leave none behind."""
    if out is not None and distributed.is_leader():
        check_usable(Path(out), resume)
    run, stem = decoded_run(plan), name or str(plan.recipe.name)
    run.folder = distributed.from_leader(lambda: new_folder(stem)) if out is None else Path(out)
    device = plan.runtime.describe()
    note(f"{run.folder}: {plan.recipe.method.name} on {device['type']}, {device['precision']}")
    run.add_caveats([*plan.caveats, *data_caveats(run.tested)])
    return run


def data_caveats(data: Data) -> list[str]:
    """List what readers of results on this data must be told."""
    return [*data.splits.caveats, *shared_class_warnings(data), *duplicate_warnings(data)]
