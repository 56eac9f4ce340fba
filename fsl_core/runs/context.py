"""A run as its listeners see it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fsl_core import distributed
from fsl_core.data.images import Data
from fsl_core.evaluation.results import Results
from fsl_core.model.model import Model
from fsl_core.plugins.registry import hook_manager
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.reporter import Reporter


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

    @contextmanager
    def listened_to(self, listeners: Iterable[object] = ()) -> Iterator[None]:
        """Announce the run's start and end to its tracker, callbacks, plugins and `listeners`."""
        recipe = self.recipe
        chosen = [choice.build() for choice in (recipe.tracker, *recipe.callbacks)]
        everyone = [Reporter(self), *chosen, *recipe.registry().plugins, *listeners]
        self._hooks = hook_manager(everyone if distributed.is_leader() else ()).hook
        self.emit("fsl_run_start")
        try:
            yield
        except BaseException as error:
            self.emit("fsl_run_end", results=None, error=error)
            raise
        self.emit("fsl_run_end", results=self.results, error=None)

    def emit(self, hook: str, **arguments: Any) -> None:
        getattr(self._hooks, hook)(run=self, **arguments)
