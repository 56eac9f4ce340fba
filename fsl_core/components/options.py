"""Typed options: the one source for validation, `fsl list` and the reference."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

T = TypeVar("T")

Several = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
"""A list for which a single value may stand."""


def absolute(path: Path) -> Path:
    """Resolve a path. `Path`'s own methods raise on a loop of links, and on `~unknown`."""
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def data_folder() -> Path:
    """Return the folder of data sets: `FSL_DATA`, which defaults to `data`."""
    return absolute(Path(os.environ.get("FSL_DATA") or "data"))


def _resolve(path: Path) -> Path:
    is_data = path.parts[:1] == ("$FSL_DATA",)
    return absolute(data_folder().joinpath(*path.parts[1:]) if is_data else path)


FilePath = Annotated[Path, AfterValidator(_resolve)]
"""A path from the working directory, made absolute so that a saved recipe runs from anywhere.

It may begin with `$FSL_DATA`, for the folder of data sets.
"""

Fraction = Annotated[float, Field(ge=0, le=1)]


class Options(BaseModel):
    """Typed, immutable settings. Subclass this, with a docstring under each field.

    Example:
        >>> class Mine(Options):
        ...     scale: float = 10
        >>> Mine().changed(scale=2.0).plain()
        {'scale': 2.0}
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        values = value if isinstance(value, list) else [value]
        annotation = cls.model_fields[str(info.field_name)].annotation
        if any(isinstance(item, bool) for item in values) and not _takes_booleans(annotation):
            raise ValueError("can't be true or false.")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _keep_the_default_name(cls, value: Any, info: ValidationInfo) -> Any:
        """Options given with no name are for the default component."""
        default = cls.model_fields[str(info.field_name)].default
        if isinstance(value, dict) and isinstance(default, dict) and "name" in default:
            is_default = value.get("name", default["name"]) == default["name"]
            return default | value if is_default else value
        return value

    @model_validator(mode="wrap")
    @classmethod
    def _offer_known_names(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """Attach this class's field names to each unknown key, for a suggestion."""
        try:
            return handler(value)
        except ValidationError as error:
            details = []
            for item in error.errors():
                context = dict(item.get("ctx", {}))
                if item["type"] == "extra_forbidden":
                    context.setdefault("known", list(cls.model_fields))
                cause = PydanticCustomError(item["type"], item["msg"], context)
                details.append(InitErrorDetails(type=cause, loc=item["loc"], input=item["input"]))
            raise ValidationError.from_exception_data(cls.__name__, details) from None

    def plain(self) -> dict[str, Any]:
        """Write the options as values that YAML and JSON can hold.

        Returns:
            Every option, by name.
        """
        return self.model_dump(mode="json")

    def changed(self, **values: Any) -> Self:
        """Copy the options with other values.

        Args:
            values: By name. They are trusted to be valid.

        Returns:
            The copy.
        """
        return self.model_copy(update=values)


def _takes_booleans(annotation: Any) -> bool:
    return annotation in (bool, Any) or any(map(_takes_booleans, get_args(annotation)))


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Give nested options by dotted name."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
