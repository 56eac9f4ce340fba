"""docs/results/ and the README's figures, and the files that they are made from."""

import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fsl_core import Results, UserError, compare, sweep
from fsl_core.recipe.catalogue import builtin_sweeps

ROOT = Path(__file__).parents[2]
QUICK = ["evaluate.calibration_tasks=0", "stages.pretrain.select=null"]


@pytest.fixture
def page(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "results")
    return importlib.import_module("page")


def test_the_pages_and_the_readme_are_what_the_committed_results_give(page):
    pages = page.render()
    assert set(pages) == {ROOT / "README.md", *(ROOT / "docs/results").iterdir()}
    for path, text in pages.items():
        assert path.read_text("utf-8") == text, "run `make results`"


def test_the_readmes_figures_follow_the_results(page, monkeypatch):
    monkeypatch.setattr(page.measured, "FOLDER", shutil.copytree(ROOT / "results", Path("copy")))
    speed, omniglot = Path("copy/speed.yaml"), Path("copy/gcr_table1.json")
    speed.write_text(re.sub(r"[\d.]+× easyfsl", "1.5× easyfsl", speed.read_text("utf-8")), "utf-8")
    omniglot.write_text(re.sub(r'"mean": [\d.]+', '"mean": 12.3', omniglot.read_text("utf-8")))
    readme = page.render()[ROOT / "README.md"]
    assert "| 1.5 times as fast |" in readme and "| 12.3% | published 98.8 |" in readme


def test_each_table_stands_once(page):
    pages = "".join(each.read_text("utf-8") for each in (ROOT / "results/pages").iterdir())
    shown = re.findall(r'(?:table\(|script\(|": )"(\w+)"', pages)
    tables = [*page.layouts(), *page.read_scripts()]
    assert sorted(shown) == sorted(tables)


def test_each_table_starts_its_own_paragraph(page):
    for path, text in page.render().items():
        for before, header in re.findall(r"(.*)\n(.*)\n\| ?---", text):
            assert header.startswith("|") and not before.endswith((".", "|")), (path.name, header)


def test_every_sweep_has_a_table_and_every_result_a_row(page):
    layouts = page.layouts()
    assert {each.get("sweep", name) for name, each in layouts.items()} == set(builtin_sweeps())
    for name in page.measured.names():
        for row in page.measured.load(name):
            assert any(page.is_of(row["label"], each) for each in layouts[name]["rows"])
            assert shlex.split(row["command"])[:3] == ["fsl", "sweep", name]


def test_a_recorded_sweep_fills_its_table(page, tiny_recipe, monkeypatch):
    monkeypatch.setattr(page.measured, "FOLDER", Path.cwd())
    shutil.copy(tiny_recipe, "tiny.yaml")
    variants = [{"name": m, "overrides": {"method": m}} for m in ("castle", "mc_knn", "protonet")]
    Path("mine.yaml").write_text(json.dumps({"recipe": "tiny.yaml", "variants": variants}))
    rows = {"castle": [12.5], "mc_knn": None, "protonet": [34.5]}
    layout = {
        "columns": {"HM": "test/3w1s/hm_calibrated"},
        "rows": rows,
        "quoted": {"Theirs": [56.7]},
    }
    Path("tables.yaml").write_text(json.dumps({"mine": layout}))
    assert page.table("mine") == (
        "**Not run**, with the published figures as HM: `castle` (12.5), `mc_knn`, "
        "`protonet` (34.5). The command is `fsl sweep mine`."
    )

    sweep("mine.yaml", only=["castle", "mc_knn"], out="out")
    page.measured.record(Path("out"))
    table, ours = (
        page.table("mine"),
        Results.load("out/castle-seed0").metrics["test/3w1s/hm_calibrated"],
    )
    assert f"| `castle` | {ours['mean']:.1f} ± {ours['ci95']:.1f} (12.5) |" in table
    assert max(line.count('"mean"') for line in Path("mine.json").read_text().splitlines()) == 1
    assert "| `protonet`" not in table and "| Theirs | (56.7) |" in table
    assert "**Not run**, with the published figures: `protonet` (34.5)." in table
    assert "fsl sweep mine.yaml --only castle --only mc_knn" in table
    (gap,) = compare("out/mc_knn-seed0", "out/castle-seed0", metrics=["hm_calibrated"]).differences
    assert gap["mean"] and f"{gap['mean']:+.2f} ± {gap['ci95']:.2f}" in page.gains(
        "mine", "castle", "mc_knn"
    )

    sweep("mine.yaml", only=["mc_knn"], out="smoke", smoke=True)
    with pytest.raises(UserError, match="smoke run"):
        page.measured.record(Path("smoke"))
    assert page.table("mine") == table


def test_recording_merges_rows_and_drops_differences_from_a_replaced_one(
    page, tiny_recipe, monkeypatch
):
    monkeypatch.setattr(page.measured, "FOLDER", Path.cwd())
    variants = [{"name": m, "overrides": {"method": m}} for m in ("castle", "mc_knn", "protonet")]
    Path("mine.yaml").write_text(json.dumps({"recipe": str(tiny_recipe), "variants": variants}))

    def record(*only, **arguments):
        page.measured.record(
            sweep("mine.yaml", QUICK, only=only, stages="stages", **arguments).folder
        )
        return {
            row["label"]: row["metrics"]["test/3w1s/ausuc"] for row in page.measured.load("mine")
        }

    first = record("castle", "mc_knn")
    second = record("protonet")
    assert list(second) == ["castle", "mc_knn", "protonet"] and first.items() < second.items()
    assert second["mc_knn"]["against"] == "castle"
    third = record("castle", seeds=[1])
    assert list(third) == list(second) and third["castle"] != second["castle"]
    assert third["mc_knn"] == {name: first["mc_knn"][name] for name in ("mean", "ci95")}
    assert list(record("protonet", grid={"evaluate.shots": [1]}))[2:] == ["protonet, shots=1"]


def test_seeds_that_give_one_model_show_no_spread(page, monkeypatch):
    figures = {"mean": 50.0, "ci95": 1.0}
    rows = [
        {"label": name, "metrics": {"test/acc": figures | {"seed_sd": sd}}}
        for name, sd in {"castle": 0.02, "mc_knn": 0.0}.items()
    ]
    layout = {"sweep": "other", "columns": {"accuracy": "test/acc"}}
    layout["rows"] = {"castle": None, "mc_knn": None}
    monkeypatch.setattr(page.measured, "load", lambda _: rows)
    monkeypatch.setattr(page, "layouts", lambda: {"mine": layout})
    assert page.table("mine").endswith("| 50.0 ± 1.0, sd 0.0 |\n| `mc_knn` | 50.0 ± 1.0 |")


def test_a_table_says_which_rows_have_other_seeds(page, monkeypatch):
    shared = {"command": "fsl sweep mine", "hardware": "a CPU", "draws": 1}
    shared["metrics"] = {"test/acc": {"mean": 50.0, "ci95": 1.0}}
    seeds = {"castle": [0], "dfsl": [0, 1, 2]}
    rows = [shared | {"label": name, "seeds": each} for name, each in seeds.items()]
    layout = {"columns": {"accuracy": "test/acc"}, "rows": dict.fromkeys(seeds)}
    monkeypatch.setattr(page.measured, "load", lambda _: rows)
    monkeypatch.setattr(page, "layouts", lambda: {"mine": layout})
    assert "Seeds: 0; 0, 1, 2 for `dfsl`." in page.table("mine")
