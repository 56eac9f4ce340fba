import numpy as np
import pytest

from fsl_core import UserError
from fsl_core.episodes.episodes import distinct
from support import choose

LABELS = np.random.default_rng(0).permutation(np.repeat(np.arange(6), [5, 9, 200, 5, 7, 30]))


def test_episodes_have_the_classes_they_claim_and_repeat_no_image():
    draw = (
        choose("sampler", "episodes", ways=4, shots=2, queries=3, tasks=50)
        .build(LABELS, [0])
        .draw(0)
    )
    assert (LABELS[draw.support] == draw.classes[..., None]).all()
    assert (LABELS[draw.query] == draw.classes.repeat(3, 1)).all()
    for support, query in zip(draw.support, draw.query, strict=True):
        assert len({*support.ravel(), *query}) == 20


@pytest.mark.parametrize("name", ["episodes", "batches"])
def test_a_draw_depends_on_seed_and_step_alone(name):
    used, fresh, other = (
        choose("sampler", name).build(LABELS.repeat(2), [seed]) for seed in (0, 0, 1)
    )
    earlier = [used.draw(step) for step in range(5)]
    assert np.array_equal(used.draw(5).query, fresh.draw(5).query)
    assert not np.array_equal(used.draw(5).query, other.draw(5).query)
    assert not np.array_equal(used.draw(5).query, earlier[4].query)


def test_an_epoch_of_batches_has_every_image_once():
    sampler = choose("sampler", "batches", size=32).build(LABELS, [0])
    assert sorted(np.concatenate([sampler.draw(step).query[0] for step in range(8)])) == [
        *range(256)
    ]


@pytest.mark.parametrize(("size", "count"), [(5, 3), (60, 50)])
def test_every_position_is_uniform(size, count):
    picks = distinct(np.random.default_rng(0), np.full(400 * size, size), count)
    for column in (0, count - 1):
        assert np.bincount(picks[:, column]) == pytest.approx([400] * size, abs=80)


def test_too_few_images_repeat_evenly():
    assert sorted(distinct(np.random.default_rng(0), np.array([2]), 6)[0]) == [0, 0, 0, 1, 1, 1]


def test_labels_with_gaps_give_tasks_of_those_labels():
    labels = np.tile([3, 60, 61, 99], 5)
    draw = choose("sampler", "episodes", ways=3, queries=2, tasks=40).build(labels, [0]).draw(0)
    assert set(draw.classes.ravel()) == {3, 60, 61, 99}
    assert (labels[draw.support] == draw.classes[..., None]).all()
    assert (labels[draw.query] == draw.classes.repeat(2, 1)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ways": 7, "queries": 1}, "7-way tasks from 6 classes"), ({}, "needs 6 .* class 0 has 5")],
)
def test_too_few_classes_or_images_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        choose("sampler", "episodes", **options).build(LABELS, [0]).draw(0)
