"""What every kind of plugin has in common."""

import inspect
from typing import Any, ClassVar, Self

from fsl_core.plugins import options as base


class Component:
    """A part that a recipe names. Subclass one of its kinds, such as `Method`."""

    kind: ClassVar[str]
    name: ClassVar[str]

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
