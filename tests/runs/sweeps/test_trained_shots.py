"""Every built-in recipe, and every row of a built-in sweep, trains for the counts that it tests."""

import pytest

from fsl_core.recipe.catalogue import builtin_sweeps
from fsl_core.recipe.library import builtin_recipes
from fsl_core.recipe.load import load_recipe
from fsl_core.runs.sweeps.grid import expand
from fsl_core.runs.sweeps.schema import read_sweep_file


def check_counts(recipe, label):
    """The last stage with episodes decides. A model without one is tied to no count."""
    samplers = [stage.sampler for stage in recipe.active_stages.values()]
    counts = [each.component.shot_counts(each.options) for each in samplers]
    tested = recipe.evaluate.shots
    trained = next(filter(None, reversed(counts)), tested)
    assert set(tested) <= set(trained), label
    if len(tested) == 1:
        assert trained == tested, f"{label} should have a model for its one count"


@pytest.mark.parametrize("name", builtin_recipes())
def test_a_recipe_trains_for_each_count_that_it_tests(name):
    check_counts(load_recipe(name), name)


@pytest.mark.parametrize("name", builtin_sweeps())
@pytest.mark.slow
def test_each_row_of_a_sweep_trains_for_each_count_that_it_tests(name):
    path = builtin_sweeps()[name]
    offline = "backbone={name: conv4}"  # a Hub backbone would fetch its settings
    for point in expand(read_sweep_file(path), path, {}, []):
        check_counts(load_recipe(point.file, [*point.overrides, offline]), point.parts)


@pytest.mark.parametrize("method", ["protonet", "apl", "mmn"])
def test_a_recipe_that_mixes_counts_takes_a_method_with_another_sampler(method):
    check_counts(load_recipe("quickstart", {"method": method}), method)
