import math
from itertools import pairwise

import pytest

from fsl_core.runs.tuning.optimizer import is_hopeless, propose, rate_importance
from fsl_core.runs.tuning.search import Search, Trial
from fsl_core.runs.tuning.space import Range, read_space

RATES = {"low": 1e-5, "high": 1, "log": True}


def search_for(objective, trials, **space):
    space = read_space({f"method.{name}": values for name, values in space.items()}, "here")
    search = Search("row", None, space, None, [])
    while len(search.trials) < trials and (settings := propose(search)):
        value = objective(*settings.values())
        search.trials.append(
            Trial("", settings, "diverged" if value is None else "finished", value)
        )
    return search


def test_the_first_trials_leave_no_wide_gap_and_later_ones_close_in():
    search = search_for(lambda x: -abs(math.log10(x) + 2), 20, x=RATES)
    powers = [math.log10(each.settings["method.x"]) for each in search.trials]
    first = [-5, *sorted(powers[:6]), 0]
    assert max(b - a for a, b in pairwise(first)) <= 1.26
    assert sum(abs(each + 2) < 0.75 for each in powers[6:]) >= 8  # 4 by chance


def test_later_trials_keep_away_from_those_that_diverged():
    search = search_for(lambda x: None if x > 1e-3 else -abs(x - 1e-4), 20, x=RATES)
    assert sum(each.state == "diverged" for each in search.trials[6:]) <= 5  # 8 by chance


def test_no_settings_are_tried_twice():
    whole = {"low": 1, "high": 4, "integer": True}
    search = search_for(lambda x, y: y, 50, x=[[1], {"a": 2}, None], y=whole)
    assert len({repr(each.settings) for each in search.trials}) == len(search.trials) == 12


def test_the_setting_that_matters_is_the_important_one():
    unit = {"low": 0, "high": 1}
    shares = rate_importance(search_for(lambda x, y: y + x / 100, 12, x=unit, y=unit))
    assert shares["method.y"] > 0.8


def test_only_a_trial_far_behind_enough_others_is_hopeless():
    peers = [{10: 1, 50: value} for value in (40, 50, 60)]
    assert is_hopeless({50: 20}, peers)
    assert not is_hopeless({50: 47}, peers)
    assert not is_hopeless({50: 20}, peers[:2])
    assert not is_hopeless({10: 0}, peers)


@pytest.mark.parametrize(
    ("best", "others", "edge"),
    [
        (0.5, [0.9], 1),
        (0.1, [1e-3], 1),
        (0.1, [0.9], None),
        (1e-3, [1], None),
        (2e-5, [1e-5], 1e-5),
    ],
)
def test_the_edge_of_a_range(best, others, edge):
    assert Range(**RATES).find_edge(best, [best, *others]) == edge
