"""What a sweep plans, without running it."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from fsl_core import UserError
from fsl_core.runs.sweeps import grid
from fsl_core.runs.sweeps.plan import command_line, plan_sweep
from fsl_core.runs.sweeps.rows import list_points


@pytest.fixture
def plan(tiny_recipe):
    def planned(text="", *overrides, **arguments):
        Path("mine.yaml").write_text(f"recipe: {tiny_recipe}\n{text}")
        return plan_sweep("mine.yaml", *overrides, **arguments)[1]

    return planned


def sizes(runs):
    return [run.plan.recipe.method.options.synthesizer.options.size for run in runs]


@pytest.mark.parametrize("method", ["castle", "protonet"])
@pytest.mark.parametrize("naming", ["method=castle", "method.name=castle", "method={name: castle}"])
def test_naming_a_method_keeps_the_grid_over_its_options(tiny_recipe, method, naming):
    Path("r.yaml").write_text(f"{{extends: {tiny_recipe}, method: {method}}}")
    _, runs = plan_sweep("r.yaml", [naming], grid={"method.synthesizer.size": [4, 64]})
    assert sizes(runs) == [4, 64]


def test_naming_the_same_method_keeps_the_files_options(plan):
    text = "overrides: {method.synthesizer.size: 4}"
    assert sizes(plan(text, ["method=castle"])) == [4]
    castle, protonet = plan(text, grid={"method": ["castle", "protonet"]})
    assert sizes([castle]) == [4] and protonet.plan.recipe.method.name == "protonet"


@pytest.mark.parametrize(
    ("axis", "override"),
    [
        ("evaluate.tasks: [5, 6]", "evaluate={tasks: 7}"),
        ("method: [castle, dfsl]", "method.name=protonet"),
        ("method.name: [castle, dfsl]", "method=protonet"),
    ],
)
def test_an_override_replaces_its_axis_however_it_is_spelt(plan, axis, override):
    assert [run.plan.recipe.name for run in plan(f"grid: {{{axis}}}", [override])] == ["mine"]


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("variants: [{name: a}, {name: b, overrides: {method: dfsl}}]", ["method=feat"], '"a" and'),
        ("grid: {stages.meta.select.every: [1, 2]}", ["stages.meta.select=null"], "same settings"),
        ("variants: [{name: a}, {name: b, overrides: {seed: 1}}]\nseeds: 2", [], "same settings"),
        ("grid: {stages.meta.lr: [1, 2]}", ["method=mc_knn"], "stages.meta.lr has no effect"),
        ("grid: {stages.meta.lr: [1, 2]}", ["stages.meta.steps=0"], "has no effect"),
        ("grid: {'seed, stages.meta.lr': [1, 2]}", [], "Use seeds"),
    ],
)
def test_rows_that_would_be_one_run_are_refused(plan, text, overrides, message):
    with pytest.raises(UserError, match=message):
        plan(text, overrides)


def test_an_axis_may_matter_to_some_methods_alone(plan):
    assert len(plan("grid: {method: [castle, mc_knn], stages.meta.steps: [1, 2]}")) == 4


def test_a_smoke_sweep_may_shrink_its_rows_to_one_run(plan):
    assert len(plan("grid: {stages.meta.steps: [100, 200]}", smoke=True)) == 2


def stored(runs):
    return {(run.plan.recipe.name, Path(run.folder)) for run in runs}


def test_stored_rows_keep_their_folders_in_any_order_of_values(plan):
    before = stored(plan(grid={"preprocess.mean": [[0.5], [0.2]]}))
    after = stored(plan(grid={"preprocess.mean": [[-0.5], [0.2], [0.5]]}, stored=[*before]))
    assert before < after and len({folder for _, folder in after}) == 3


def test_stored_rows_keep_their_folders_in_any_order_of_axes(plan):
    axes = {"stages.meta.lr": [1, 2], "preprocess.mean": [[1, 2, 3]]}
    before = stored(plan(grid=axes))
    assert stored(plan(grid=dict(reversed(axes.items())), stored=[*before])) == before


@pytest.mark.parametrize(
    "values", [np.array([2, 3]), range(2, 4), (2, 3), [np.int64(2), np.int32(3)]]
)
def test_arrays_ranges_and_tuples_count_as_lists(plan, values):
    runs = plan("", {"evaluate.ways": values}, grid={"stages.meta.steps": values}, seeds=values)
    assert runs == plan(
        "", {"evaluate.ways": [2, 3]}, grid={"stages.meta.steps": [2, 3]}, seeds=[2, 3]
    )
    command = command_line("mine", {"a": values}, {"b": values}, values, [])
    assert command == "fsl sweep mine 'a=[2, 3]' --grid 'b=[2, 3]' --seeds 2,3"


def test_numpy_scalars_count_as_numbers(plan):
    given = {"evaluate.tasks": np.int64(7), "stages.meta.augment.flip": np.True_}
    runs = plan("", given, grid={"stages.meta.lr": np.logspace(-3, -2, 2)}, seeds=np.int64(4))
    assert [run.folder for run in runs] == ["lr=0.001-seed4", "lr=0.01-seed4"]
    assert (
        runs[0].plan.recipe.evaluate.tasks == 7 and runs[0].plan.recipe.stages["meta"].augment.flip
    )


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("", {"grid": {f"axis{place}": [1, 2] for place in range(60)}}),
        ("", {"grid": {"stages.meta.steps": range(10**30)}}),
        ("", {"seeds": range(10**12)}),
        ("variants: [{name: a}, {name: b}]", {"grid": {"a": range(100)}, "seeds": range(51)}),
    ],
)
def test_too_many_runs_are_refused_before_any_is_expanded(plan, monkeypatch, text, arguments):
    monkeypatch.delattr(grid, "Point")
    with pytest.raises(UserError, match="over 10,000 runs"):
        plan(text, **arguments)


def test_a_grid_over_paths_has_distinct_labels_and_shows_no_folder_above_them(plan, photos):
    roots = [shutil.copytree(photos, Path(f"secret {n}", "photos").absolute()) for n in "ab"]
    runs = plan(grid={"dataset.root": roots})
    assert [run.plan.recipe.dataset.options.root for run in runs] == roots
    assert len({run.folder for run in runs}) == 2
    assert all(run.plan.recipe.name.startswith("root=photos (") for run in runs)
    assert not any("secret" in run.folder for run in runs)
    words = shlex.split(
        command_line(roots[0] / "s.yaml", [f"a={roots[0]}"], {"dataset.root": roots}, [], [])
    )
    assert words[2:] == ["s.yaml", "a=photos", "--grid", 'dataset.root=["photos", "photos"]']
    named_in_full = [(f"root={roots[0]}", Path("first-seed0"))]
    assert plan(grid={"dataset.root": roots}, stored=named_in_full)[0].folder == "first-seed0"


def test_a_variant_that_needs_a_gpu_is_left_out_on_a_cpu_unless_it_is_named(
    tiny_recipe, monkeypatch
):
    variants = [{"name": "small"}, {"name": "large", "needs_gpu": True}]
    Path("mine.yaml").write_text(json.dumps({"recipe": str(tiny_recipe), "variants": variants}))

    def list_rows(only=(), **arguments):
        return list(list_points("mine.yaml", [], None, [], only, **arguments)[1])

    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert list_rows() == list_rows(launcher="local") == ["small"]
    assert list_rows(["large"]) == ["large"]
    assert list_rows(launcher={"name": "slurm"}) == list_rows(smoke=True) == ["small", "large"]
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert list_rows() == ["small", "large"]


def test_only_takes_a_variant_or_one_of_its_rows(tiny_recipe):
    def list_rows(*only, **sweep):
        sweep |= {"recipe": str(tiny_recipe), "grid": {"evaluate.shots": [1, 10]}}
        Path("mine.yaml").write_text(json.dumps(sweep))
        return list(list_points("mine.yaml", [], None, [], only)[1])

    variants = [{"name": "a"}, {"name": "ab"}, {"name": "broken", "recipe": "missing.yaml"}]
    assert list_rows("a", variants=variants) == ["a, shots=1", "a, shots=10"]
    rows = ["a, shots=1", "ab, shots=10"]
    assert list_rows(*rows, variants=variants) == rows
    assert list_rows("shots=1") == ["shots=1"]
    with pytest.raises(UserError, match=r'no row "a, shot=1"\. Did you mean a, shots=1'):
        list_rows("a", "a, shot=1", variants=variants)
