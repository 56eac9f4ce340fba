"""What a stage keeps fixed, and what of that need be run only once."""

from fsl_core.methods.method import Method
from fsl_core.model.cut import before_last_blocks, is_within
from fsl_core.model.trunk import Trunk
from fsl_core.runtime import Runtime
from fsl_core.training.stage import Stage


def frozen_parts(stage: Stage, method: Method) -> list[str]:
    early = before_last_blocks(method, stage.last_blocks) if stage.last_blocks else []
    return [*stage.freeze, *early]


def frozen_trunk(stage: Stage | None, method: Method, runtime: Runtime) -> Trunk | None:
    """The first layers whose output is cached in `stage`, and after it if it is the last."""
    if stage is None:
        return None
    # A GPU runs them faster than a disk gives their output back.
    if not (stage.views or not runtime.on_gpu if stage.cache is None else stage.cache):
        return None
    if stage.last_blocks:
        parts = before_last_blocks(method, stage.last_blocks)
    elif "backbone" in stage.freeze and not stage.views:
        return None  # its features are cached instead
    else:
        parts = [part for part in stage.freeze if is_within(part, "backbone")]
    return Trunk.of(method, parts, runtime) if parts else None
