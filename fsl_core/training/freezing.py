"""What a stage keeps fixed, and what of that need be run only once."""

from fsl_core.features.cut import before_last_blocks, is_within
from fsl_core.features.encoder import Encoder
from fsl_core.features.trunk import Trunk
from fsl_core.interfaces.method import Method
from fsl_core.runtime import Runtime
from fsl_core.training.stage import Stage


def list_frozen_parts(stage: Stage, method: Method) -> list[str]:
    """List the modules and parameters of a method that a stage doesn't train."""
    early = before_last_blocks(method, stage.last_blocks) if stage.last_blocks else []
    return [*stage.freeze, *early]


def make_encoder(stage: Stage | None, method: Method, runtime: Runtime) -> Encoder:
    """Make a method's source of features in a stage, or after it if it is the last.

    It starts from the cached output of the frozen first layers, where the stage caches those.
    """
    parts = _list_cached_parts(stage, method, runtime) if stage else []
    trunk = Trunk.of(method, parts, runtime) if parts else None
    return Encoder(method, runtime, cache=True, trunk=trunk)


def _list_cached_parts(stage: Stage, method: Method, runtime: Runtime) -> list[str]:
    caches = stage.cache
    if caches is None:  # a GPU runs the layers faster than a disk gives their output back
        caches = bool(stage.views) or not runtime.on_gpu
    if not caches:
        return []
    if stage.last_blocks:
        return before_last_blocks(method, stage.last_blocks)
    if "backbone" in stage.freeze and not stage.views:
        return []  # its features are cached instead
    return [part for part in stage.freeze if is_within(part, "backbone")]
