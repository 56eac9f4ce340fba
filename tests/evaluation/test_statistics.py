import numpy as np
import pytest
from scipy import stats

from fsl_core.evaluation.statistics import correct, estimate

REPEATS = 600


def half_width(test):
    low, high = test.confidence_interval()
    return (high - low) / 2


def simulate(random, shape, seed_sd, draw_sd, task_sd, gap=0.0):
    """Two methods' values [seeds, draws, tasks], whose true means are 0 and `gap`."""
    seeds, draws, tasks = shape
    shared = random.normal(0, draw_sd, (draws, 1)) + random.normal(0, task_sd, tasks)

    def method():
        own = random.normal(0, draw_sd / 2, (draws, 1)) + random.normal(0, task_sd / 2, tasks)
        noise = random.normal(0, task_sd / 2, shape)
        return shared + own + noise + random.normal(0, seed_sd, (seeds, 1, 1))

    return method(), method() + gap


@pytest.mark.parametrize("shape", [(3, 1, 1), (1, 3, 1), (1, 1, 3), (1, 1, 500)])
def test_one_source_alone_gives_scipys_interval_and_test(shape):
    values = np.random.default_rng(0).normal(0.1, 1, shape)
    found, expected = estimate(values), stats.ttest_1samp(values.ravel(), 0)
    assert (found.ci95, found.p) == pytest.approx((half_width(expected), expected.pvalue))


def test_tasks_are_paired_and_each_rows_seeds_are_its_own():
    a, b = np.random.default_rng(0).normal(0, [[1], [3]], (2, 4))
    for shape, paired, expected in [
        ((1, 1, 4), True, stats.ttest_rel(a, b)),
        ((1, 1, 4), False, stats.ttest_ind(a, b, equal_var=False)),
        ((4, 1, 1), True, stats.ttest_ind(a, b, equal_var=False)),
    ]:
        found = estimate(a.reshape(shape), b.reshape(shape), paired=paired)
        assert (found.ci95, found.p) == pytest.approx((half_width(expected), expected.pvalue))


@pytest.mark.parametrize(
    ("shape", "deviations"),
    [
        ((3, 1, 100), (1, 0, 2)),  # mostly seeds
        ((3, 1, 100), (1, 0, 5)),  # seeds and tasks alike
        ((3, 1, 100), (0, 0, 10)),
        ((2, 1, 100), (1, 0, 5)),
        ((1, 3, 100), (0, 2, 1)),
        ((1, 5, 100), (0, 0.2, 10)),  # every draw has the same test images
        ((3, 3, 100), (1, 1, 5)),
    ],
)
def test_intervals_hold_the_truth_and_are_not_far_too_wide(shape, deviations):
    random, held, errors, widths = np.random.default_rng(0), [], [], []
    for _ in range(REPEATS):
        first, second = simulate(random, shape, *deviations)
        found = estimate(first), estimate(second, first)
        held.append([abs(each.mean) <= each.ci95 for each in found])
        assert [each.p >= 0.05 for each in found] == held[-1]
        errors.append(found[0].mean)
        widths.append(found[0].ci95)
    assert (np.mean(held, 0) >= 0.93).all()
    fewest = min(count for count in shape if count > 1)
    assert np.median(widths) < 1.2 * stats.t.ppf(0.975, fewest - 1) * np.std(errors)


def test_a_gap_of_three_seed_deviations_is_usually_found():
    random = np.random.default_rng(0)
    pairs = (simulate(random, (3, 1, 1000), 1, 0, 8, gap=3) for _ in range(REPEATS))
    assert np.mean([estimate(second, first).p < 0.05 for first, second in pairs]) >= 0.4


def test_values_that_never_vary_and_a_single_value():
    same = np.ones((2, 1, 3))
    assert vars(estimate(same, same)) == {"mean": 0, "ci95": 0, "p": 1}
    assert vars(estimate(same + 1, same)) == {"mean": 1, "ci95": 0, "p": 0}
    assert vars(estimate(same[:1, :, :1])) == {"mean": 1, "ci95": None, "p": None}


def test_holms_correction():
    assert correct([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])
    assert correct([0.7, 0.8]) == [1, 1]
