"""What is made for sharing holds no absolute path, and no private photo or name of one."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from fsl_core import compare, run, sweep
from fsl_core.reporting.page import write_run_page

UNTRAINED = ["stages.pretrain.steps=0", "stages.meta.steps=0"]


def edit(path, change):
    content = (
        yaml.safe_load(path.read_text()) if path.suffix == ".yaml" else json.loads(path.read_text())
    )
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture
def copy_run(tiny_run):
    """Copies the tiny run to an absolute path, with another seed, settings or provenance."""

    def copy(name, seed=0, change=lambda recipe: None, **facts):
        folder = shutil.copytree(tiny_run.folder, Path(name).absolute())
        edit(folder / "results.json", lambda each: each["provenance"].update(facts, seed=seed))
        edit(folder / "recipe.yaml", change)
        return folder

    return copy


def shared_text(folder):
    patterns = ("comparison.*", "report.html", "figures.json", "sweep.json", "*.svg")
    return "".join(f.read_text("utf-8") for each in patterns for f in Path(folder).rglob(each))


@pytest.mark.draws
def test_a_sweep_over_own_folders_shares_nothing_of_them(tiny_recipe, photos):
    roots = [shutil.copytree(photos, Path(f"secret{n}", "photos").absolute()) for n in "ab"]
    out = Path("secretc", "out").absolute()
    result = sweep(tiny_recipe, UNTRAINED, grid={"dataset.root": roots}, out=out)
    assert len({row.label for row in result.comparison.rows}) == 2
    text = shared_text(out)
    assert "mistakes" in text and "taken for" in text
    for private in ("secret", str(tiny_recipe.parent), "data:image/jpeg", "/9j/"):
        assert private not in text


def test_a_benchmarks_report_shows_its_images(tiny_recipe):
    folder = run(tiny_recipe, [*UNTRAINED, "dataset={name: demo, limit: 10}"], smoke=True).folder
    assert "data:image/jpeg;base64,/9j/" in (folder / "report.html").read_text("utf-8")


@pytest.mark.draws
def test_what_a_stored_run_holds_of_photos_stays_out_of_new_reports(copy_run):
    caveat = "2 images are blank, such as /home/secret/cat/aunt edna.png."
    protocol = {"seed": 0, "metrics": [], "dataset": {"root": "/home/secret/other"}}
    first = copy_run(
        "secret1/run", caveats=[caveat], backbone="/home/secret/vit", protocol=protocol
    )

    def add_thumbnails(figures):
        del figures["confusions"]["public"]
        figures["confusions"]["pairs"][0]["true"]["images"] = ["secret"]

    edit(first / "figures.json", add_thumbnails)
    comparison = compare(first, copy_run("secret2/run"))
    comparison.save("out")
    text = shared_text("out") + write_run_page(first).read_text("utf-8")
    assert "2 images are blank" in text and "secret" not in text and "edna" not in text
    assert [row.label for row in comparison.rows] == ["run (1)", "run (2)"]
    assert {(d["run"], d["against"]) for d in comparison.differences} == {("run (2)", "run (1)")}


def test_runs_of_different_code_are_not_seeds_of_one_row(copy_run):
    def with_code(seed, **code):
        return copy_run(f"tiny-seed{seed}", seed, code={f"method {k}": v for k, v in code.items()})

    runs = [with_code(0, mine="aa"), with_code(1, mine="bb"), with_code(2, mine="aa", other="cc")]
    comparison = compare(*runs)
    assert [(row.label, len(row.records)) for row in comparison.rows] == [
        ("tiny, code of method mine=aa", 2),
        ("tiny, code of method mine=bb", 1),
    ]
    (note,) = (each for each in comparison.notes if "the code of" in each)
    assert note.startswith("The runs differ in the code of method mine: aa in")
    unknown = with_code(3)
    assert [len(row.records) for row in compare(unknown, *runs).rows] == [3, 1]


def test_rows_of_one_name_show_the_setting_that_differs(copy_run):
    longer = copy_run("tiny-seed1", 1, lambda recipe: recipe["stages"]["meta"].update(steps=9))
    labels = [row.label for row in compare(copy_run("tiny-seed0"), longer).rows]
    assert labels == ["tiny, stages.meta.steps=6", "tiny, stages.meta.steps=9"]


def test_the_caveats_of_every_seed_are_noted(copy_run):
    runs = copy_run("a", caveats=[]), copy_run("b", 1, caveats=["It diverged."])
    assert compare(*runs).notes == ["It diverged."]


def test_no_row_is_called_better_than_one_on_other_data(copy_run, tiny_run):
    def seeds(name, **facts):
        def rename(recipe):
            recipe["evaluate"]["calibration_tasks"] = ord(name)

        return [copy_run(f"{name}{seed}", seed, rename, **facts) for seed in (0, 1)]

    other = tiny_run.results.provenance["data"] | {"name": "other", "fingerprint": "other"}
    first = seeds("a")
    assert "textbf" not in compare(*first, *seeds("b", data=other)).latex()
    assert "textbf" in compare(*first, *seeds("c")).latex()
