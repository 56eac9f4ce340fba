"""A component as a recipe names it: `{name: ..., option: ...}`, or the name alone."""

from typing import Any, Generic, Self, TypeVar, get_args

from pydantic import Field, ValidationInfo
from pydantic_core import PydanticCustomError, core_schema

from fsl_core.components.component import Component
from fsl_core.components.registry import Registry, installed
from fsl_core.errors import UserError

C = TypeVar("C", bound=Component, covariant=True)


class Choice(Generic[C]):
    """A component's class with validated options. As the type of an option, it nests components.

    Args:
        component: The class.
        options: An instance of its `Options`.
    """

    def __init__(self, component: type[C], options: Any) -> None:
        self.component, self.options = component, options

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self.plain() == other.plain()

    def __repr__(self) -> str:
        return f"Choice({self.plain()})"

    @property
    def name(self) -> str:
        """The name by which a recipe chooses the component."""
        return self.component.name

    def build(self, *arguments: Any) -> C:
        """Make an instance of the component.

        Args:
            arguments: What its constructor takes after the options.

        Returns:
            The instance.
        """
        return self.component(self.options, *arguments)

    def changed(self, **options: Any) -> Self:
        """Copy the choice with other options.

        Args:
            options: Values by name, which are trusted to be valid.

        Returns:
            The copy.
        """
        return type(self)(self.component, self.options.changed(**options))

    def plain(self) -> dict[str, Any]:
        """Write the choice as a recipe would.

        Returns:
            Its `name` and every option, as plain values.
        """
        return {"name": self.name, **self.options.plain()}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, _: Any) -> core_schema.CoreSchema:
        kind = get_args(source)[0].kind

        def validate(value: Any, info: ValidationInfo) -> Choice[Any]:
            if isinstance(value, Choice):
                return value
            return _choose(kind, value, info.context or installed())

        return core_schema.with_info_plain_validator_function(
            validate, serialization=core_schema.plain_serializer_function_ser_schema(cls.plain)
        )


def named(name: str, **options: Any) -> Any:
    """Give an option of the type `Choice` its default.

    Args:
        name: The default component.
        options: Its default options. A recipe's options for that component go over these.

    Returns:
        A pydantic field.
    """
    return Field(default={"name": name, **options})


def _choose(kind: str, value: Any, registry: Registry) -> Choice[Any]:
    options = dict(value) if isinstance(value, dict) else {"name": value}
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise ValueError(f"needs the name of a {kind}. `fsl list {kind}s` shows them.")
    try:
        component = registry.find(kind, name)
    except UserError as error:
        raise PydanticCustomError("unknown_name", "{why}", {"why": str(error)}) from None
    return Choice(component, component.Options.model_validate(options, context=registry))
