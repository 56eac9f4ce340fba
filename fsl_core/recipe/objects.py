"""Python objects in a recipe: component classes, and what a component can wrap."""

import inspect
from collections.abc import Mapping
from typing import Any

from fsl_core.components.component import Component
from fsl_core.components.registry import installed, register

WRAPPED = ("backbone", "dataset")
"""Settings that may be given as an object, such as a torch module or data set."""


def by_name(value: Any, setting: str = "") -> Any:
    """A copy of `value` in which each such object is registered, and stands as its name."""
    if inspect.isclass(value) and issubclass(value, Component):
        register(value)
        return value.name
    if setting in WRAPPED:
        for component in installed().components(setting):
            if wrapped := component.wrapping(value):
                return by_name(wrapped)
    if isinstance(value, Mapping):
        return {k: by_name(each, setting if k == "name" else k) for k, each in value.items()}
    return [by_name(each) for each in value] if isinstance(value, list) else value
