"""Tasks with unknown queries, and with uneven classes."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from fsl_core import Results, check, load_recipe, ops
from support import choose


def test_auroc_is_scikit_learns_with_ties():
    scores, positive = torch.randint(5, (4, 30)).float(), torch.arange(30).expand(4, -1) % 3 == 0
    expected = [roc_auc_score(*pair) for pair in zip(positive, scores, strict=True)]
    assert ops.auroc(scores, positive).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("method", ["oslo", "centred_cosine"])
@pytest.mark.warns("The backbone is that of a castle run")
def test_open_set_on_a_finished_run(fsl, tiny_run, method):
    settings = "evaluate.evaluations=[{name: open_set, unknown: 2}]"
    code, _, err = fsl("eval", tiny_run.folder, f"method={method}", settings, "--out", "open")
    assert code == 0, err
    metrics = Results.load("open").metrics
    assert metrics["test/open3w1s/auroc"]["mean"] > 55 < metrics["test/open3w1s/u_to_u"]["mean"]


def test_open_set_needs_enough_classes(fsl, tiny_recipe):
    code, _, err = fsl("check", tiny_recipe, "evaluate.evaluations=open_set")
    assert code == 2 and "adds 5 unknown classes" in " ".join(err.split())


def test_dirichlet_shares_have_the_right_spread():
    labels = np.arange(8).repeat(100)
    sampler = choose("sampler", "dirichlet", ways=5, shots=2, queries=15, tasks=2000)
    tasks = sampler.build(labels, [0]).draw(0)
    counts = (labels[tasks.query][:, :, None] == tasks.classes[:, None]).sum(1)
    assert tasks.query.min() >= 0 and (counts.sum(1) == 75).all()
    assert counts.std() == pytest.approx(75 * np.sqrt(0.2 * 0.8 / 11), rel=0.05)
    assert counts.mean(0) == pytest.approx(15, abs=0.7)


@pytest.mark.warns("The backbone is that of a castle run")
def test_dirichlet_tasks_work_where_classes_are_small(fsl, tiny_run):
    settings = ["method=pt_map", "evaluate.sampler=dirichlet", "evaluate.queries=8"]
    assert fsl("eval", tiny_run.folder, *settings, "--out", "uneven").code == 0
    assert Results.load("uneven").values["test/3w1s/u_to_u"].shape == (1, 20)


def test_a_recipes_plugin_file_shadows_a_built_in(tiny_recipe, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from fsl_core import hookimpl\n"
        "from fsl_plugins.methods.teen import Teen\n"
        "class Mine(Teen): name = 'tim'\n"
        "@hookimpl\ndef fsl_components(): return [Mine]\n"
    )
    mine = check(tiny_recipe, ["plugins=mine.py", "method=tim"]).recipe.method
    assert mine.component.__name__ == "Mine"
    assert load_recipe(tiny_recipe, ["method=tim"]).method.component.__name__ == "Tim"
