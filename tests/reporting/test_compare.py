import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import stats

from fsl_core import Results, compare
from fsl_core.evaluation.measurement import Description
from fsl_core.reporting import drawing
from fsl_core.reporting.figures import accuracies, figures

HM = "test/3w1s/hm"


@pytest.fixture
def made_up(tiny_run):
    """Writes a run folder with given values [draws, tasks], and provenance like a real run's."""

    def write(name, values, *, method=None, key=HM, seed=0, data="same", protocol=None, **facts):
        about = tiny_run.results.provenance | {"name": name, "method": method or name, "seed": seed}
        about["data"] = about["data"] | {"fingerprint": data}
        about["protocol"] = about["protocol"] | (protocol or {})
        folder = Path(f"run{len(list(Path().glob('run?')))}")
        draws = [{key: row} for row in np.atleast_2d(np.float32(values))]
        split, setting, metric = key.split("/")
        # Which tasks an evaluation met depends on these, unless it tests all classes at once.
        met = {"queries": about["protocol"]["queries"], "fixed": facts.get("trained_on_novel")}
        tasks = {} if setting.startswith("all") else met
        described = Description(split, {"setting": setting}, metric, tasks=tasks)
        Results.of(draws, about | facts, {key: described}).save(folder)
        recipe = {"name": name, "seed": seed, "method": {"name": about["method"]}}
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        return folder

    return write


def correlated(*shape):
    """Two methods' values on the same tasks, some hard and some easy."""
    random = np.random.default_rng(0)
    hardness = random.uniform(20, 80, shape)
    return np.float32([hardness + random.normal(gain, 2, shape) for gain in (0, 1)]).astype(float)


def half_width(test):
    low, high = test.confidence_interval()
    return (high - low) / 2


@pytest.mark.parametrize("tasks", [2, 20, 5000])
def test_the_paired_interval_is_scipys(fsl, made_up, tasks):
    first, second = correlated(tasks)
    runs = made_up("a", first), made_up("b", second)
    (found,) = json.loads(fsl("compare", *runs, "--json").out)["differences"]
    assert found == {
        "run": "run1",
        "against": "run0",
        "metric": HM,
        "mean": pytest.approx((second - first).mean()),
        "ci95": pytest.approx(half_width(stats.ttest_rel(second, first))),
        "paired": True,
    }


def test_a_run_minus_itself_is_exactly_zero(fsl, tiny_run):
    found = json.loads(fsl("compare", tiny_run.folder, tiny_run.folder, "--json").out)
    assert {each["metric"] for each in found["differences"]} == set(tiny_run.results.metrics)
    assert {(each["mean"], each["ci95"]) for each in found["differences"]} == {(0, 0)}
    assert "+0.00 ± 0.00" in fsl("compare", tiny_run.folder, tiny_run.folder).out


def test_with_several_draws_the_draws_are_paired(made_up):
    first, second = correlated(4, 30)
    runs = [made_up(name, v, key="test/all1s/acc_a") for name, v in [("a", first), ("b", second)]]
    (found,) = compare(*runs).differences
    expected = half_width(stats.ttest_rel(second.mean(1), first.mean(1)))
    assert found["ci95"] == pytest.approx(expected)


def test_seeds_share_a_row_and_their_spread_is_apart_from_the_tasks(made_up):
    first, second = correlated(50)
    runs = [made_up("a", first), made_up("b", second - 3), made_up("b", second + 3, seed=1)]
    a, b = compare(*runs).summary
    assert (a["seeds"], a["seed_sd"], b["seeds"]) == (1, None, 2)
    assert b["seed_sd"] == pytest.approx(np.std([-3, 3], ddof=1))
    assert b["ci95"] == pytest.approx(1.96 * stats.sem(second))
    assert b["diff_ci95"] == pytest.approx(half_width(stats.ttest_rel(second, first)), rel=1e-4)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"data": "other"}, "differ in data"),
        ({"protocol": {"seed": 1}}, 'protocol (evaluate.seed): 0 in "a"; 1 in "b"'),
        ({"protocol": {"queries": 9}}, "protocol (evaluate.queries)"),
        ({"trained_on_novel": True}, 'Trained on the novel shots: "b"'),
    ],
)
@pytest.mark.warns("The runs differ in", "Trained on the novel shots")
def test_runs_on_other_tasks_are_named_and_not_paired(fsl, made_up, change, said):
    first, second = correlated(40)
    runs = made_up("a", first), made_up("b", second, **change)
    (found,) = compare(*runs).differences
    welch = half_width(stats.ttest_ind(second, first, equal_var=False))
    assert (found["paired"], found["ci95"]) == (False, pytest.approx(welch))
    for style in ("terminal", "markdown", "latex"):
        assert said in fsl("compare", *runs, "--format", style).out
    for style in ("csv", "json"):
        assert said in fsl("compare", *runs, "--format", style).err


def test_all_class_tests_stay_paired_when_one_run_trained_on_the_shots(made_up):
    first, second = correlated(40)
    key = "test/all1s/acc_n"
    runs = made_up("a", first, key=key), made_up("b", second, key=key, trained_on_novel=True)
    assert compare(*runs).differences[0]["paired"]


def test_runs_with_more_tasks_are_paired_on_those_in_common(made_up):
    first, second = correlated(40)
    comparison = compare(made_up("a", first[:10]), made_up("b", second, protocol={"tasks": 40}))
    assert comparison.differences[0]["mean"] == pytest.approx((second - first)[:10].mean())
    assert "evaluate.tasks" in comparison.notes[0]


def test_the_baseline_of_a_metric_is_the_first_row_that_has_it(made_up):
    first, second = correlated(9)
    runs = made_up("a", first, key="test/3w1s/u_to_u"), made_up("b", first), made_up("c", second)
    (table,) = compare(*runs).tables()
    assert table.header == ["run", "u_to_u", "diff", "hm", "diff"]
    assert [row[4][:5] for row in table.rows] == ["", "basel", f"{(second - first).mean():+.2f}"]


@pytest.mark.draws
def test_names_stay_text_in_every_format(made_up):
    name = '=1+1, "x" <b>|50%_& $\\y$'
    comparison = compare(made_up("a", [1, 2]), made_up(name, [0, 1]))
    line = list(csv.DictReader(io.StringIO(comparison.csv())))[1]
    assert (line["name"], line["diff"]) == (f"'{name}", "-1.0")
    escaped = r"\textless{}b\textgreater{}\textbar{}50\%\_\& \$\textbackslash{}y\$ &"
    assert escaped in comparison.latex()
    assert r"\<b\>\|50%\_\& \$\\y\$ |" in comparison.markdown()
    page = comparison.save("out").read_text()
    assert "<b>" not in page and "&lt;b&gt;|50%_&amp; $\\y$</text>" in page


@pytest.mark.parametrize(("columns", "tables"), [(200, 1), (50, 3)])
def test_the_table_is_split_to_fit_the_terminal(fsl, tiny_run, monkeypatch, columns, tables):
    monkeypatch.setenv("COLUMNS", str(columns))
    shutil.copytree(tiny_run.folder, "copy")
    lines = fsl("compare", tiny_run.folder, "copy").out.splitlines()
    assert sum("baseline  " in line for line in lines) == tables


def test_metrics_are_chosen_by_name_or_pattern(fsl, tiny_run):
    assert compare(tiny_run.folder).tables()[0].header == ["run", "u_to_u", "hm", "hm_calibrated"]
    chosen = compare(tiny_run.folder, metrics=["ausuc", "test/*/s_to_s"])
    assert chosen.keys == ["test/3w1s/s_to_s", "test/3w1s/ausuc"]
    code, _, err = fsl("compare", tiny_run.folder, "--metric", "ausc")
    assert code == 2 and "Did you mean ausuc?" in err


def test_compare_refuses_what_is_no_run_and_overwrites_nothing(fsl, tiny_run):
    code, _, err = fsl("compare", tiny_run.folder, "absent")
    assert code == 2 and "absent is not a finished run" in err
    shutil.copytree(tiny_run.folder, "copy")
    assert fsl("compare", "copy", "--out", "copy").code == 2
    assert Path("copy/report.html").read_bytes() == (tiny_run.folder / "report.html").read_bytes()


@pytest.mark.draws
def test_a_report_opens_with_accuracy_and_saves_each_figure_three_ways(
    tiny_run, monkeypatch, every_figure_format
):
    monkeypatch.setattr(drawing, "FORMATS", every_figure_format)
    shutil.copytree(tiny_run.folder, "copy")
    comparison = compare(tiny_run.folder, "copy")
    page = comparison.save("out").read_text()
    assert page.index('<figure id="accuracy"') < page.index("<table")
    (panel,), plain = (
        accuracies(comparison.rows).panels,
        tiny_run.results.metrics["test/3w1s/u_to_u"],
    )
    expected = pytest.approx((plain["mean"], plain["ci95"]), abs=1e-3)
    assert [(*each.y, *each.error) for each in panel.series] == [expected] * 2
    for svg in Path("out/figures").glob("*.svg"):
        assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(svg.with_suffix(".png")).width > 500
    (embedding,) = figures(comparison.rows)[-2].panels
    assert embedding.title == "tiny and 1 more" and "These are the same: tiny; copy." in page


def test_one_latex_table_has_every_setting_and_the_best_of_comparable_rows_in_bold(made_up):
    five = "test/3w5s/hm"
    runs = [
        made_up("a, shots=1", [10, 10]),
        made_up("a, shots=5", [40, 40], key=five),
        made_up("b, shots=1", [20, 20]),
        made_up("b, shots=5", [30, 30], key=five),
        made_up("c", [90, 90], transductive=True),
    ]
    text = compare(*runs).latex().replace(r" $\pm$ 0.00", "")
    assert text.count(r"\begin{tabular}") == 1
    assert text.partition("\\midrule\n")[2].splitlines()[:3] == [
        r"a & 10.00 & \textbf{40.00} \\",
        r"b & \textbf{20.00} & 30.00 \\",
        r"c \S{} & 90.00 &  \\",
    ]


def test_the_best_of_a_loss_is_the_lowest(tiny_run):
    results = Results.load(shutil.copytree(tiny_run.folder, "copy"))
    lower = {key: each[0] - 1 for key, each in results.values.items()}
    Results.of([lower], results.provenance, results.descriptions).save(Path("copy"))
    text = compare(tiny_run.folder, "copy", metrics=["delta"]).latex()
    assert "copy & \\textbf" in text and "tiny & \\textbf" not in text
