"""What every kind of plugin has in common."""

import inspect
from pathlib import Path
from typing import Any, ClassVar, Self

from fsl_core.components import options as base
from fsl_core.errors import UserError


class Component:
    """A part that a recipe names. Subclass one of its kinds, such as `Method`."""

    kind: ClassVar[str]
    name: ClassVar[str]
    cite: ClassVar[str] = ""
    """The paper that its users should cite, for `fsl list`. A subclass doesn't inherit it there."""
    revision: ClassVar[int] = 1
    """Raised when a built-in's results change, so that stages trained before aren't used again."""

    class Options(base.Options):
        pass

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        """For a family with too many members to register: the one called `name`, if any."""
        return None

    @classmethod
    def wrapping(cls, value: object) -> type[Self] | None:
        """For a backbone or data set: a named subclass for a Python object, if it fits."""
        return None

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        """Settings that apply where a recipe with this data set, backbone or method is silent."""
        return {}

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


class Callback(Component):
    """Listens to a run through methods marked `@hookimpl`. A recipe lists it in `callbacks`."""

    kind = "callback"


class Tracker(Component):
    """Records a run through methods marked `@hookimpl`. A recipe names it as `tracker`."""

    kind = "tracker"

    def record(self, folder: Path) -> None:
        """Record a run or a sweep from its folder alone: for `fsl log`, and as a sweep ends.

        A sweep's folder has sweep.json, and its runs have been recorded by then.
        """
        raise NotImplementedError

    def serve(self, port: int, browser: bool) -> None:
        """Show what was recorded, on loopback, until interrupted: for `fsl ui`."""
        raise UserError(f"the tracker {self.name} has no user interface.")

    @classmethod
    def records_folders(cls) -> bool:
        return cls.record is not Tracker.record
