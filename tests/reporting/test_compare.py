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

pytestmark = pytest.mark.warns("With one seed")
HM = "test/3w1s/hm"


@pytest.fixture
def made_up(tiny_run):
    """Writes a run folder with given values [draws, tasks], and provenance like a real run's."""

    def write(name, values, *, method=None, key=HM, seed=0, data="same", protocol=None, **facts):
        about = tiny_run.results.provenance | {"name": name, "method": method or name, "seed": seed}
        about["data"] = about["data"] | {"fingerprint": data, "name": data}
        about["protocol"] = about["protocol"] | (protocol or {})
        folder = Path(f"run{len(list(Path().glob('run[0-9]*')))}")
        draws = [{key: row} for row in np.atleast_2d(np.float32(values))]
        split, setting, metric = key.split("/")
        # Which tasks an evaluation met depends on these, unless it tests all classes at once.
        met = {"queries": about["protocol"]["queries"], "fixed": facts.get("trained_on_novel")}
        tasks = {} if setting.startswith("all") else met
        described = Description(
            split,
            {"setting": setting},
            metric,
            higher_is_better="is_loss" not in facts,
            tasks=tasks,
        )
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


def seeded(made_up, name, means, **facts):
    """A run for each seed, on 50 tasks that are as hard for every run."""
    hardness = np.linspace(-20, 20, 50)
    return [made_up(name, hardness + mean, seed=seed, **facts) for seed, mean in enumerate(means)]


def test_intervals_include_each_rows_seeds_and_p_is_corrected_for_the_rows(made_up):
    means = {"a": [50, 51, 52], "b": [57, 59, 61], "c": [50, 52, 53]}
    a, b, c = compare(*(r for n in means for r in seeded(made_up, n, means[n]))).summary
    tasks = half_width(stats.ttest_1samp(np.linspace(-20, 20, 50), 0))
    assert (b["seeds"], b["seed_sd"]) == (3, pytest.approx(2))
    assert b["ci95"] == pytest.approx(np.hypot(tasks, half_width(stats.ttest_1samp(means["b"], 0))))
    far, near = (stats.ttest_ind(means[name], means["a"], equal_var=False) for name in "bc")
    assert b["diff_ci95"] == pytest.approx(half_width(far), rel=1e-4)
    expected = [None, pytest.approx(2 * far.pvalue, 1e-4), pytest.approx(near.pvalue, 1e-4)]
    assert [each["p"] for each in (a, b, c)] == expected


def test_bold_is_the_best_and_what_cannot_be_told_from_it_in_every_format(made_up):
    means = {"low": [40, 41, 42], "near": [57, 59, 61], "top": [59, 60, 61]}
    runs = [run for name in means for run in seeded(made_up, name, means[name])]
    comparison = compare(*runs, *seeded(made_up, "cheat", [90, 91, 92], transductive=True))
    assert [each["name"] for each in comparison.summary if each["best"]] == ["near", "top"]
    assert comparison.latex().count(r"\textbf") == comparison.markdown().count("| **") == 2
    assert comparison.save("out").read_text().count("<strong>") == 2
    assert not any("one seed" in note or "pre-training" in note for note in comparison.notes)


def test_with_one_seed_there_is_no_winner_and_a_shared_pretraining_is_named(made_up):
    runs = [*seeded(made_up, "a", [10]), *seeded(made_up, "b", [80, 81, 82], pretrained=True)]
    comparison = compare(*runs)
    assert not any(each["best"] for each in comparison.summary)
    for text in (comparison.latex(), comparison.markdown()):
        assert '"a": With one seed, this compares these trained models' in text
        assert '"b": The seeds share a pre-training' in text


@pytest.mark.parametrize("label", ["{0}, dataset={1}", "{0}_{1}"])
def test_several_data_sets_make_one_table_with_mean_ranks(made_up, label):
    means = {"near": {"a": 10, "b": 20, "c": 30}, "far": {"a": 50, "b": 70, "c": 60}}
    runs = [
        run
        for data, own in means.items()
        for name, mean in own.items()
        for run in seeded(made_up, label.format(name, data), [mean] * 2, method=name, data=data)
    ]
    comparison = compare(*runs)
    assert comparison.mean_ranks == {"a": 3, "b": 1.5, "c": 1.5}
    assert [each["diff"] for each in comparison.summary][3:] == pytest.approx([None, 20, 10])
    assert not any("differ in data" in note for note in comparison.notes)
    assert [table.title for table in comparison.tables()] == [
        "All data sets",
        "near, test/3w1s",
        "far, test/3w1s",
    ]
    lines = comparison.latex().replace(r" $\pm$ 3.38", "").splitlines()
    assert lines[2] == r" &  & \multicolumn{1}{c}{near} & \multicolumn{1}{c}{far} &  \\"
    assert lines[6:11] == [
        r" & seeds & hm & hm & mean rank \\",
        r"\midrule",
        r"a & 2 & 10.00 & 50.00 & 3.00 \\",
        r"b & 2 & 20.00 & \textbf{70.00} & 1.50 \\",
        r"c & 2 & \textbf{30.00} & 60.00 & 1.50 \\",
    ]
    assert r"+20.00 $\pm$ 0.00 & \textless{}0.001" in comparison.latex(differences=True)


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
    assert table.header == ["run", "u_to_u", "diff", "p", "hm", "diff", "p"]
    assert [row[5][:5] for row in table.rows] == ["", "basel", f"{(second - first).mean():+.2f}"]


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


def test_one_latex_table_has_a_line_for_a_variant_with_a_model_for_each_setting(made_up):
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
        r"a & 1 & 10.00 & 40.00 \\",
        r"b & 1 & 20.00 & 30.00 \\",
        r"c \S{} & 1 & 90.00 &  \\",
    ]


def test_the_best_of_a_loss_is_the_lowest(made_up):
    runs = [
        *seeded(made_up, "a", [1, 2, 3], is_loss=True),
        *seeded(made_up, "b", [21, 22, 23], is_loss=True),
    ]
    assert [each["best"] for each in compare(*runs).summary] == [True, False]
