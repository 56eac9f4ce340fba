"""What holds for any class sizes and options. The examples are the same on every run."""

import numpy as np
from hypothesis import given, settings, strategies as st

from fsl_core import Split
from fsl_core.episodes.batches import Batches
from fsl_core.episodes.episodes import Episodes, distinct

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
seeds = st.integers(0, 2**32)


def shuffled_labels(sizes, seed):
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))


@st.composite
def episodes(draw):
    """Options, and uneven classes that are just large enough for them."""
    shots, queries = draw(st.integers(1, 30)), draw(st.integers(1, 30))
    spare = draw(st.lists(st.sampled_from([0, 1, 7, 300]), min_size=2, max_size=12))
    options = Episodes.Options(
        ways=draw(st.integers(2, len(spare))),
        shots=shots,
        queries=queries,
        seen_queries=draw(st.integers(0, 4)),
        tasks=draw(st.integers(1, 3)),
    )
    return options, shuffled_labels(np.add(spare, shots + queries), draw(seeds))


@seeded
@given(episodes(), seeds, st.integers(0, 10**6))
def test_an_episode_has_its_classes_repeats_nothing_and_is_reproducible(case, seed, step):
    options, labels = case
    sampler = Episodes(options, labels, [seed])
    draw, own = sampler.draw(step), options.ways * options.queries
    assert draw.support.shape == (options.tasks, options.ways, options.shots)
    assert draw.query.shape == (options.tasks, own + options.seen_queries)
    for classes, support, query in zip(draw.classes, draw.support, draw.query, strict=True):
        assert len(set(classes)) == options.ways
        assert (labels[support] == classes[:, None]).all()
        assert (labels[query[:own]] == classes.repeat(options.queries)).all()
        assert len({*support.ravel(), *query[:own]}) == support.size + own
    sampler.draw(step + 1)
    again = sampler.draw(step)
    assert np.array_equal(again.support, draw.support) and np.array_equal(again.query, draw.query)


@seeded
@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(2, 6), st.integers(1, 5))
def test_episodes_are_refused_exactly_when_the_data_is_too_small(sizes, ways, shots):
    split = Split.of(None, shuffled_labels(sizes, 0).tolist(), "the data")
    problems = Episodes.problems(Episodes.Options(ways=ways, shots=shots, queries=1), split, "x")
    assert len(problems) == sum(size <= shots for size in sizes) + (len(sizes) < ways)


@seeded
@given(st.integers(2, 200), st.integers(2, 300), seeds, st.integers(0, 50))
def test_an_epoch_repeats_no_image_and_leaves_less_than_a_batch(images, size, seed, epoch):
    sampler = Batches(Batches.Options(size=size), np.zeros(images, np.int64), [seed])
    steps = max(images // size, 1)
    drawn = np.concatenate([sampler.draw(epoch * steps + i).query[0] for i in range(steps)])
    assert len(drawn) == len(set(drawn) & set(range(images))) > images - size


@seeded
@given(st.lists(st.integers(1, 80), min_size=1, max_size=5), st.integers(1, 70), seeds)
def test_picks_are_in_range_and_repeat_as_little_as_they_can(sizes, count, seed):
    picks = distinct(np.random.default_rng(seed), np.array(sizes), count)
    for size, row in zip(sizes, picks, strict=True):
        uses = np.bincount(row, minlength=size)
        assert len(uses) == size and uses.sum() == count and np.ptp(uses) <= 1
