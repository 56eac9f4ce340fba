"""What every kind of plugin has in common."""

import inspect
from pathlib import Path
from typing import Any, ClassVar, Self

from fsl_core.components import options as base
from fsl_core.errors import UserError


class Component:
    """A part that a recipe names. Subclass one of its kinds, such as `Method`.

    Args:
        options: An instance of the class's own nested `Options`.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    cite: ClassVar[str] = ""
    """The paper that its users should cite, for `fsl list`. A subclass doesn't inherit it there."""
    revision: ClassVar[int] = 1
    """Raised when a built-in's results change, so that stages trained before aren't used again."""

    class Options(base.Options):
        """The settings that a recipe can give the component, each with a docstring."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options

    @classmethod
    def variant(cls, name: str) -> type[Self] | None:
        """Make a member of a family that is too large to register, such as timm's models.

        Args:
            name: A name that no registered component has.

        Returns:
            A subclass of that name, or None if the family has none.
        """
        return None

    @classmethod
    def wrapping(cls, value: object) -> type[Self] | None:
        """Turn a Python object into a backbone or a data set, so that a recipe can hold it.

        Args:
            value: The object, such as a torch module.

        Returns:
            A named subclass, or None if the object isn't of this component's sort.
        """
        return None

    @classmethod
    def recipe_defaults(cls, options: Any) -> dict[str, Any]:
        """Supply the settings that apply where a recipe with this component is silent.

        Args:
            options: Those of this data set, backbone or method.

        Returns:
            Sections of a recipe, such as `preprocess`.
        """
        return {}

    @classmethod
    def summary(cls) -> str:
        """Describe the component for `fsl list`.

        Returns:
            The first line of its docstring.
        """
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


class Callback(Component):
    """Listens to a run through methods marked `@hookimpl`. A recipe lists it in `callbacks`."""

    kind = "callback"


class Tracker(Component):
    """Records a run through methods marked `@hookimpl`. A recipe names it as `tracker`."""

    kind = "tracker"

    def record(self, folder: Path) -> None:
        """Record a run or a sweep from its folder alone: for `fsl log`, and as a sweep ends.

        Args:
            folder: A sweep's has sweep.json, and its runs have been recorded by then. A trial
                that `fsl tune` dropped has no results.json.
        """
        raise NotImplementedError

    def serve(self, port: int, browser: bool) -> None:
        """Show what was recorded, on loopback, until interrupted: for `fsl ui`.

        Args:
            port: The port to listen on.
            browser: Whether to open a browser on it.
        """
        raise UserError(f"the tracker {self.name} has no user interface.")

    @classmethod
    def records_folders(cls) -> bool:
        """Tell whether the tracker can record a finished run.

        Returns:
            Whether it defines `record`.
        """
        return cls.record is not Tracker.record
