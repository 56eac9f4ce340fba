"""Every built-in sweep, in miniature."""

import pytest

from fsl_core import Results, sweep
from fsl_core.recipe.catalogue import builtin_sweeps
from fsl_core.runs.sweeps.plan import plan_sweep

FOR_THE_STAND_IN = {
    "fscil_cifar100": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}\nbackbone.pools=3",
    "fscil_cifar100_pretrained": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}",
    "fscil_cifar100_vit": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}",
    "mini_cross_domain": "evaluate.dataset={{name: image_folder, root: {root}}}",
    "mini_to_grocery": "evaluate.dataset={{root: {root}, resplit: false, min_images: 0}}",
    "mini_open_set": "evaluate.evaluations={{name: open_set, unknown: 1}}",
}


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return tmp_path_factory.mktemp("stages")


@pytest.mark.parametrize("name", builtin_sweeps())
def test_every_sweep_runs_with_smoke(stand_in, stages, name):
    assert builtin_sweeps()[name].read_text().splitlines()[0].endswith(f":  fsl sweep {name}")
    small = [
        f"dataset={{name: image_folder, root: {stand_in}}}",
        "backbone={name: conv4, width: 8}",
        "preprocess.size=20",
        "tracker=none",
        "precision=float32",
    ]
    small += FOR_THE_STAND_IN.get(name, "").format(root=stand_in).splitlines()
    result = sweep(name, small, seeds=[0], stages=stages, smoke=True)
    assert len(result.finished) > 1 and not result.failed
    assert all(Results.load(folder).metrics for folder in result.finished)


@pytest.mark.parametrize("name", [name for name in builtin_sweeps() if name.endswith("_best")])
def test_the_best_method_meets_its_rivals_on_one_backbone(stand_in, name):
    _, runs = plan_sweep(name, [f"dataset={{name: image_folder, root: {stand_in}}}"], smoke=True)
    assert {run.recipe.method.name for run in runs} == {
        "whitened_views",
        "centred_cosine",
        "castle",
    }
    first = runs[0].recipe
    for run in runs:
        assert run.recipe.backbone.plain() == first.backbone.plain()
        assert run.recipe.stages["pretrain"].plain() == first.stages["pretrain"].plain()
