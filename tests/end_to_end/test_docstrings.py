"""Every public name has a docstring that names its arguments, and every example is right."""

import doctest
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import fsl_core
import fsl_core.data
import fsl_core.testing

ROOT = Path(fsl_core.__file__).parent
OWN = ("self", "cls")
PUBLIC = {
    name: getattr(module, name)
    for module in (fsl_core.testing, fsl_core.data, fsl_core)
    for name in module.__all__
}


def list_examples():
    for path in sorted(ROOT.rglob("*.py")):
        if ">>>" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
            module = importlib.import_module(name.removesuffix(".__init__"))
            found = doctest.DocTestFinder().find(module, globs=PUBLIC | {"fsl_core": fsl_core})
            yield from (each for each in found if each.examples)


@pytest.mark.warns("No stage has trained this model")
@pytest.mark.parametrize("example", list(list_examples()), ids=lambda each: each.name)
@pytest.mark.slow
def test_an_example_gives_what_it_shows(example):
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)


def find_gaps(name, value):
    """Describe what is missing from the docstrings of a function or class, and of its members."""
    if isinstance(value, property | cached_property):
        value = value.fget if isinstance(value, property) else value.func
    value = getattr(value, "__func__", value)
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return
    if not value.__module__.startswith("fsl_core"):
        return
    text, function = value.__doc__ or "", value
    if not text or text.startswith(f"{value.__name__}("):  # which a dataclass is given
        yield f"{name} has no docstring"
    if inspect.isclass(value):
        yield from find_gaps_in_members(name, value)
        function = vars(value).get("__init__")
        if not inspect.isfunction(function) or function.__code__.co_filename.startswith("<"):
            return  # fields have docstrings of their own
        text += function.__doc__ or ""
    arguments = [each for each in inspect.signature(function).parameters if each not in OWN]
    if text and (missing := [a for a in arguments if not re.search(rf"(?m)^\s*\**{a}:", text)]):
        yield f"{name} doesn't describe {', '.join(missing)}"


def find_gaps_in_members(name, owner):
    for member, value in vars(owner).items():
        is_inherited = any(hasattr(base, member) for base in owner.__bases__)
        is_field = member in inspect.get_annotations(owner)
        if not (member.startswith("_") or is_inherited or is_field or inspect.isclass(value)):
            yield from find_gaps(f"{name}.{member}", value)


def test_every_public_function_class_and_method_describes_its_arguments():
    operations = {f"ops.{n}": v for n, v in vars(fsl_core.ops).items() if not n.startswith("_")}
    gaps = [gap for name, value in (PUBLIC | operations).items() for gap in find_gaps(name, value)]
    assert not gaps, "\n".join(gaps)


def test_a_missing_docstring_or_argument_is_found():
    def half(first, second):
        """Args:
        first: Unlike the second, it is described.
        """

    half.__module__ = "fsl_core"
    assert list(find_gaps("half", half)) == ["half doesn't describe second"]
    half.__doc__ = None
    assert list(find_gaps("half", half)) == ["half has no docstring"]
