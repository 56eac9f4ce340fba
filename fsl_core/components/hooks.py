"""Every hook. An implementation may leave out the arguments that it doesn't need."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import pluggy

from fsl_core.components.component import Component

# The public classes of these names. They are built on the plugins, so they can't be imported here.
Protocol: TypeAlias = Any
Results: TypeAlias = Any
Run: TypeAlias = Any
Scored: TypeAlias = Any

hookspec = pluggy.HookspecMarker("fsl")
hookimpl = pluggy.HookimplMarker("fsl")

Emit = Callable[..., None]
"""Calls a hook by name on a run's listeners: `emit("fsl_stage_end", stage="meta")`."""


def emit_nothing(hook: str, **arguments: Any) -> None:
    """An `Emit` for work that nobody listens to."""


@hookspec
def fsl_components() -> Iterable[type[Component]]:
    """Return the component classes that this plugin provides, of any kinds."""
    raise NotImplementedError


@hookspec
def fsl_run_start(run: Run) -> None:
    """A run or an evaluation starts or resumes. Its folder holds the resolved recipe."""


@hookspec
def fsl_stage_start(run: Run, stage: str) -> None:
    """A training stage starts or resumes."""


@hookspec
def fsl_train_metrics(run: Run, stage: str, step: int, metrics: dict[str, float]) -> None:
    """Training has new figures: `loss`, any `loss_NAME` and `lr`, or a validation's `val_NAME`."""


@hookspec
def fsl_stage_end(run: Run, stage: str) -> None:
    """A training stage has ended, and its weights are saved."""


@hookspec
def fsl_eval_start(run: Run, protocol: Protocol) -> None:
    """The tasks of one way and shot count are about to be scored."""


@hookspec
def fsl_eval_chunk(run: Run, protocol: Protocol, scored: Scored) -> None:
    """A chunk of tasks has been scored. The scores are uncalibrated."""


@hookspec
def fsl_eval_end(run: Run, protocol: Protocol, metrics: dict[str, float]) -> None:
    """The tasks of one way and shot count are done. `metrics` has the means, by metric name."""


@hookspec
def fsl_run_end(run: Run, results: Results | None, error: BaseException | None) -> None:
    """The run is over: with `results`, which are in its folder, or with an `error`."""
