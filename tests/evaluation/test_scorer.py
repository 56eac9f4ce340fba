import numpy as np
import pytest
import torch

from fsl_core import Protocol, Support, fixed_shots
from fsl_core.evaluation import scorer as scorer_module
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.features.encoder import Encoder

PROTOCOL = Protocol("test", ways=3, shots=2, queries=4, tasks=7, seed=0)


def scored_chunks(run, protocol=PROTOCOL, cache=False):
    encoder = Encoder(run.model.method, run.model.runtime, cache)
    scorer = Scorer.of(encoder, run.data["test"], run.data["seen_test"])
    labels, n_seen = run.data["test"].labels, len(run.data["seen_test"])
    return list(
        scorer.score(draw_tasks(protocol, run.recipe.evaluate.sampler, labels, n_seen, None))
    )


@torch.no_grad()
def test_batched_scores_equal_one_task_at_a_time_from_images(tiny_run):
    method, images = tiny_run.model.method, tiny_run.data["test"].joined(tiny_run.data["seen_test"])
    encode = Encoder(method, tiny_run.model.runtime).encode
    (scored,) = scored_chunks(tiny_run)
    for task in range(PROTOCOL.tasks):
        classes, query = list(scored.tasks.classes[task]), scored.tasks.query[task]
        support = torch.stack(
            [encode(images.gather(shots)) for shots in scored.tasks.support[task]]
        )
        scores = method.score_all(
            method.adapt(Support.of(support[None])), encode(images.gather(query))[None]
        )
        torch.testing.assert_close(scored.scores[task], scores[0], atol=1e-4, rtol=1e-4)
        names = [*tiny_run.model.seen_classes, *(images.classes[label] for label in classes)]
        assert [names[y] for y in scored.labels[task]] == [
            images.classes[y] for y in images.labels[query]
        ]
    assert scored.is_seen.sum(1).tolist() == [12] * PROTOCOL.tasks


def test_an_episode_too_large_for_a_chunk_is_split(tiny_run, monkeypatch):
    (whole,) = scored_chunks(tiny_run)
    monkeypatch.setattr(scorer_module, "CPU_CHUNK", 200)
    chunks = scored_chunks(tiny_run)
    assert len(chunks) == PROTOCOL.tasks
    torch.testing.assert_close(torch.cat([chunk.scores for chunk in chunks]), whole.scores)


def test_each_image_is_embedded_once_and_then_comes_from_the_cache(tiny_run, tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", str(tmp_path))
    sizes, probes = [], 2 * 2
    hook = tiny_run.model.method.backbone.register_forward_hook(
        lambda *call: sizes.append(len(call[2]))
    )
    first, embedded = scored_chunks(tiny_run, cache=True), sum(sizes)
    second = scored_chunks(tiny_run, cache=True)
    hook.remove()
    assert embedded == probes + len(tiny_run.data["test"]) + len(tiny_run.data["seen_test"])
    assert sum(sizes) - embedded == probes
    assert torch.equal(first[0].scores, second[0].scores)


@pytest.mark.parametrize("n_seen", [0, 50])
def test_unseen_part_of_a_task_depends_on_neither_task_count_nor_seen_images(tiny_run, n_seen):
    labels, sampler = tiny_run.data["test"].labels, tiny_run.recipe.evaluate.sampler
    few = next(draw_tasks(PROTOCOL, sampler, labels, 20, None))
    many = next(draw_tasks(Protocol("test", 3, 2, 4, 900, 0), sampler, labels, n_seen, None))
    assert np.array_equal(few.support, many.support[:7])
    assert np.array_equal(few.query[:, :12], many.query[:7, :12])


def test_fixed_shots_are_every_support_and_never_a_query(tiny_run):
    images = tiny_run.data["test"]
    fixed = fixed_shots(images, 2, seed=0, draw=0)
    assert images.labels[fixed].tolist() == [[label] * 2 for label in range(5)]
    assert not np.array_equal(fixed, fixed_shots(images, 2, seed=0, draw=1))
    protocol = Protocol("test", 3, 2, 10, 200, 0)
    (tasks,) = draw_tasks(protocol, tiny_run.recipe.evaluate.sampler, images.labels, 0, fixed)
    assert np.array_equal(tasks.support, fixed[tasks.classes])
    assert not np.isin(tasks.query, fixed).any()
