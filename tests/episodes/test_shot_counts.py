"""Episodes that mix shot counts, and the counts that each sampler trains for."""

import numpy as np
import pytest
from pydantic import ValidationError

from fsl_core import Episodes, UserError
from support import choose

LABELS = np.repeat(np.arange(8), 12)


@pytest.mark.parametrize("name", ["episodes", "dirichlet", "mixed_episodes", "streams"])
def test_each_step_draws_one_count_of_a_list_evenly(name):
    sampler = choose("sampler", name, shots=[5, 1], queries=2).build(LABELS, [0])
    draws = [sampler.draw(step) for step in range(200)]
    counts = [draw.support.shape[2] for draw in draws]
    assert set(counts) == {1, 5} and 80 < counts.count(5) < 120
    for draw in draws:
        assert (LABELS[draw.support] == draw.classes[..., None]).all()
        assert not set(draw.support.ravel()) & set(draw.query.ravel())
    assert np.array_equal(sampler.draw(7).support, draws[7].support)


@pytest.mark.parametrize(("given", "written"), [(5, 5), ([5], 5), ([5, 1, 5], [1, 5])])
def test_a_set_of_counts_has_one_spelling(given, written):
    assert Episodes.Options(shots=given).plain()["shots"] == written


@pytest.mark.parametrize("shots", [0, [], [0, 1], [1, True], 1.5, "many"])
def test_impossible_counts_are_refused(shots):
    with pytest.raises(ValidationError):
        Episodes.Options(shots=shots)


def test_the_largest_count_must_fit_at_every_step():
    sampler = choose("sampler", "episodes", shots=[1, 10], queries=3).build(LABELS, [0])
    for step in range(6):
        with pytest.raises(UserError, match="needs 13 images"):
            sampler.draw(step)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("batches", {}, []),
        ("episodes", {"shots": 5}, [5]),
        ("episodes", {"shots": [5, 1]}, [1, 5]),
        ("mixed_episodes", {"shots": 4, "least_shots": 2}, [2, 3, 4]),
        ("mixed_episodes", {"shots": [1, 5]}, [1, 5]),
        ("streams", {"shots": [1, 5], "queries": 2}, [1, 2, 5, 6]),
        ("streams", {"queries": 4}, [1, 2, 3]),
        ("streams", {"shots": 2, "queries": 2}, [2, 3]),
    ],
)
def test_a_sampler_knows_the_counts_that_it_trains_for(name, options, counts):
    sampler = choose("sampler", name, **options)
    assert sampler.component.shot_counts(sampler.options) == counts
