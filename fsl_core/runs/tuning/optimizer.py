"""What Optuna decides: the next settings, which trials to stop, and each setting's importance.

Each call makes a study afresh, from the search's own files. So a resumed search goes on as an
unbroken one would, and what is stored doesn't depend on Optuna's formats.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial
from scipy.stats import qmc

from fsl_core.runs.tuning.search import DROPPED, Search, Trial
from fsl_core.runs.tuning.space import Choices, Range, Space

STARTUP_TRIALS = 6
"""Until so many have ended, trials are spread evenly. Random ones would leave gaps."""
MAX_ASKS, MAX_SPREAD = 10, 4096
KEPT_PERCENT, MIN_PEERS, WARMUP_PERCENT = 75, 3, 20
MIN_TRIALS_FOR_IMPORTANCE = 4


def propose(search: Search) -> dict[str, Any] | None:
    """Choose the next trial's settings, or None if the space has no untried ones."""
    space, tried = search.space, [trial.settings for trial in search.trials]
    is_informed = search.budget >= STARTUP_TRIALS and search.finished
    places = qmc.Halton(len(space), seed=0).random(MAX_SPREAD).tolist()
    candidates = chain(
        [] if search.own is None else [search.own],
        (_ask(search, attempt) for attempt in range(MAX_ASKS if is_informed else 0)),
        ({name: space[name].at(u) for name, u in zip(space, row, strict=True)} for row in places),
    )
    return next((settings for settings in candidates if settings not in tried), None)


def is_hopeless(own: Mapping[int, float], peers: Sequence[Mapping[int, float]]) -> bool:
    """Tell whether a trial is in the worst quarter of the finished ones, at the same point.

    Each maps a percentage of its training to a validation's value, of which more is better.
    """
    pruner = optuna.pruners.PercentilePruner(
        KEPT_PERCENT, MIN_PEERS, WARMUP_PERCENT, n_min_trials=MIN_PEERS
    )
    trials = [create_trial(value=0, intermediate_values=dict(each)) for each in peers]
    with _study(trials, True) as study:
        return pruner.prune(study, create_trial(value=0, intermediate_values=dict(own)))


def rate_importance(search: Search) -> dict[str, float]:
    """Give each setting's share in telling the best trials from the others, if enough finished."""
    trials = [_freeze(each, search.space) for each in search.finished]
    trials = [each for each in trials if each.params.keys() == search.space.keys()]
    if len(trials) < MIN_TRIALS_FOR_IMPORTANCE or len({each.value for each in trials}) < 2:
        return {}
    with _study(trials, search.higher_is_better) as study:
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _ask(search: Search, attempt: int) -> dict[str, Any]:
    seed, space = MAX_ASKS * len(search.trials) + attempt, search.space
    sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)
    trials = [_freeze(each, space) for each in search.trials if each.state != "failed"]
    with _study(trials, search.higher_is_better, sampler) as study:
        asked = study.ask({name: _describe(values) for name, values in space.items()}).params
    return {
        name: values.round(asked[name])
        if isinstance(values, Range)
        else values.extremes[asked[name]]
        for name, values in space.items()
    }


def _freeze(trial: Trial, space: Space) -> FrozenTrial:
    params = {
        name: values.extremes.index(value) if isinstance(values, Choices) else value
        for name, value in trial.settings.items()
        if value in (values := space[name])  # the recipe's own may lie outside
    }
    state = TrialState.PRUNED if trial.state in DROPPED else TrialState.RUNNING
    return create_trial(
        state=state if trial.value is None else TrialState.COMPLETE,
        value=trial.value,
        params=params,
        distributions={name: _describe(space[name]) for name in params},
    )


def _describe(values: Range | Choices) -> BaseDistribution:
    if isinstance(values, Choices):  # by their places, since Optuna takes no lists or mappings
        return CategoricalDistribution(range(len(values.extremes)))
    if values.integer:
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)


@contextmanager
def _study(
    trials: list[FrozenTrial],
    higher_is_better: bool,
    sampler: optuna.samplers.BaseSampler | None = None,
) -> Iterator[optuna.Study]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        direction = StudyDirection.MAXIMIZE if higher_is_better else StudyDirection.MINIMIZE
        study = optuna.create_study(sampler=sampler, direction=direction)
        study.add_trials(trials)
        yield study
    finally:
        optuna.logging.set_verbosity(verbosity)
