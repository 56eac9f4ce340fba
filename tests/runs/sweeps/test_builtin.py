"""Every built-in sweep is planned, and a few are run, in miniature."""

from pathlib import Path

import pytest

from fsl_core import Results, load_recipe, sweep
from fsl_core.recipe.catalogue import builtin_sweeps
from fsl_core.runs.sweeps.plan import plan_sweep
from fsl_core.runs.sweeps.rows import list_points
from support import in_miniature, write_classes

FOR_THE_STAND_IN = {
    "fscil_cifar100": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}\nbackbone.pools=3",
    "fscil_cifar100_pretrained": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}",
    "fscil_cifar100_in21k": "evaluate={{evaluations: sessions, ways: 3}}\ndataset.holdout=null",
    "fscil_cifar100_vit": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}",
    "fscil_cifar100_full": "evaluate={{evaluations: sessions, ways: 3, shots: 5}}",
    "reproduce": "backbone.weights=null\nmethod.name=teen",
    "mini_cross_domain": "evaluate.dataset={{name: image_folder, root: {root}}}",
    "mini_to_grocery": "evaluate.dataset={{root: {root}, resplit: false, min_images: 0}}",
    "mini_open_set": "evaluate.evaluations={{name: open_set, unknown: 1}}",
}


def shrink(name, root):
    return in_miniature(root) + FOR_THE_STAND_IN.get(name, "").format(root=root).splitlines()


@pytest.mark.parametrize("name", sorted(builtin_sweeps().keys() - {"names"}))
@pytest.mark.slow
def test_every_sweep_passes_its_checks(stand_in, name):
    assert builtin_sweeps()[name].read_text().splitlines()[0].endswith(f":  fsl sweep {name}")
    _, runs = plan_sweep(name, shrink(name, stand_in), seeds=[0], smoke=True)
    assert len({run.folder for run in runs}) == len(runs) > 1


@pytest.mark.parametrize(
    "name, only, key",
    [
        ("gcr_table4", [], "later5s/acc_n"),
        ("fscil_cifar100_pretrained", ["fecam", "castle"], "sessions/last"),
        ("mini_cross_domain", ["tim", "pt_map"], "u_to_u"),
    ],
)
def test_a_sweep_runs_with_smoke(stand_in, name, only, key):
    settings = [*shrink(name, stand_in), "evaluate.draws=1"]
    result = sweep(name, settings, seeds=[0], only=only, smoke=True)
    assert len(result.finished) == len(result.comparison.rows) > 1 and not result.failed
    for folder in result.finished:
        assert any(each.endswith(key) for each in Results.load(folder).metrics)


@pytest.mark.parametrize("name", [name for name in builtin_sweeps() if name.endswith("_best")])
def test_the_best_method_meets_its_rivals_on_one_backbone(stand_in, name):
    small = [f"dataset={{name: image_folder, root: {stand_in}}}", "preprocess.size=20"]
    _, runs = plan_sweep(name, small, seeds=[0], smoke=True)
    first, *others = recipes = [run.plan.recipe for run in runs]
    assert {each.method.name for each in recipes} == {"whitened_views", "centred_cosine", "castle"}
    for recipe in others:
        assert recipe.backbone.plain() == first.backbone.plain()
        assert recipe.stages["pretrain"].plain() == first.stages["pretrain"].plain()


def test_table_4_has_the_last_block_models_of_table_1():
    def list_trainings(name):
        only = ["castle_last_block", "protonet_last_block"]
        points = list_points(name, [], None, [], only)[1]
        recipes = {label: load_recipe(each.file, each.overrides) for label, each in points.items()}
        parts = ("dataset", "backbone", "method", "stages", "tuning_trials")
        return {label: [each.plain()[part] for part in parts] for label, each in recipes.items()}

    assert list_trainings("castle_table4") == list_trainings("castle_table1")


@pytest.mark.slow
def test_the_sweep_of_names_passes_its_checks(words, monkeypatch):
    """Its rows differ in their data's folder, so it can't take the one stand-in."""
    monkeypatch.setenv("FSL_DATA", "data")
    for folder in ("cifar-100/train", "cifar-100/test", "grocery/train", "grocery/test"):
        write_classes(Path("data", folder), {"cat": 21, "dog": 21})
    _, runs = plan_sweep("names", ["backbone={name: words}", "preprocess.size=16"], smoke=True)
    assert len({run.folder for run in runs}) == 20
