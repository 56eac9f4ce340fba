import json
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from fsl_core import Results, evaluate, hookimpl, run
from fsl_core.evaluation.measurement import Description
from fsl_core.reporting import page
from fsl_core.reporting.figure_data import FigureData
from support import write_classes

FIGURES = {"seen_unseen", "hm_by_ways", "calibration", "learning", "embedding"}
UNTRAINED = ["stages.pretrain.steps=0", "stages.meta.steps=0"]


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(Path(folder, "report.html").read_text("utf-8"))
        self.figures = {attributes["id"] for tag, attributes in self.tags if tag == "figure"}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data.strip())


def test_a_runs_report_has_its_results_and_every_figure_and_loads_nothing(tiny_run):
    report, hm = Page(tiny_run.folder), tiny_run.results.metrics["test/3w1s/hm"]
    assert f"{hm['mean']:.2f} ± {hm['ci95']:.2f}" in report.text
    assert report.figures == FIGURES == {path.stem for path in tiny_run.folder.glob("figures/*")}
    links = [v for _, each in report.tags for k, v in each.items() if re.search("src|href", k)]
    assert all(link.startswith(("data:", "#")) for link in links)


def test_the_curve_and_the_confusions_agree_with_the_scores(tiny_run):
    unseen, seen = tiny_run.data["test"].classes, tiny_run.data["train"].classes

    class Mistakes(Counter):
        @hookimpl
        def fsl_eval_chunk(self, scored):
            for classes, labels, scores in zip(
                scored.tasks.classes, scored.labels, scored.scores, strict=True
            ):
                names = [*seen, *(unseen[label] for label in classes)]
                pairs = zip(labels.tolist(), scores.argmax(-1).tolist(), strict=True)
                self.update((names[true], names[said]) for true, said in pairs if true != said)

    mistakes = Mistakes()
    again = evaluate(tiny_run.folder, listeners=[mistakes])
    evidence = json.loads((again.folder / "figures.json").read_text())
    pairs = evidence["confusions"]["pairs"]
    counts = [mistakes[pair["true"]["name"], pair["predicted"]["name"]] for pair in pairs]
    assert counts == [pair["mistakes"] for pair in pairs] == [n for _, n in mistakes.most_common(6)]
    curve, metrics = evidence["seen_unseen"]["test/3w1s"], again.results.metrics
    assert (curve["unseen"][0], curve["seen"][-1]) == (0, 0)
    assert curve["seen"][0] == pytest.approx(metrics["test/3w1s/s_to_s"]["mean"], abs=1e-2)
    assert curve["unseen"][-1] == pytest.approx(metrics["test/3w1s/u_to_u"]["mean"], abs=1e-2)
    assert (np.diff(curve["seen"]) <= 0).all() and (np.diff(curve["unseen"]) >= 0).all()


@pytest.mark.parametrize(
    ("overrides", "figures"),
    [
        (["evaluate.metrics=u_to_u"], {"embedding"}),
        (["dataset.holdout=[0,0]"], {"embedding"}),
        (
            ["evaluate.evaluations=[episodic, all_classes]", "evaluate.draws=2"],
            FIGURES - {"learning"},
        ),
    ],
)
@pytest.mark.draws
def test_other_protocols_get_the_figures_that_they_have_data_for(
    fsl, tiny_recipe, overrides, figures
):
    code, _, err = fsl("run", tiny_recipe, *UNTRAINED, *overrides, "--out", "run")
    assert code == 0 and "couldn't" not in err
    assert Page("run").figures == figures


@pytest.mark.draws
def test_all_class_results_alone_get_a_report(tiny_run):
    described = Description("test", {"classes": "all", "shots": 1}, "acc_a")
    values, about = {described.key: np.float32([0, 100])}, tiny_run.results.provenance
    Results.of([values], about, {described.key: described}).save(Path("run"))
    Path("run/recipe.yaml").write_text(tiny_run.recipe.to_yaml())
    page.write_run_page(Path("run"))
    assert "50.00 ± 635.31" in Page("run").text


@pytest.mark.draws
def test_class_names_stay_text(tiny_recipe, photos, recwarn):
    names = ["<script>alert(1)<b>", '"a" & $\\frac$', "_鷺, é"]
    write_classes(Path("data/test"), dict.fromkeys(names, 6))
    for split in ("train", "val"):
        Path("data", split).symlink_to(photos / split)
    report = Page(run(tiny_recipe, ["dataset.root=data", *UNTRAINED]).folder)
    assert set(names) <= set(report.text)
    assert not {"script", "b"} & {tag for tag, _ in report.tags}
    assert not [each for each in recwarn if "Glyph" in str(each.message)]


@pytest.mark.parametrize(
    ("owner", "name"), [(FigureData, "add"), (FigureData, "summary"), (page, "write_page")]
)
@pytest.mark.warns("no result is lost. ZeroDivisionError")
@pytest.mark.draws
def test_a_failure_in_the_report_loses_no_result(fsl, tiny_run, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    code, _, err = fsl("eval", tiny_run.folder, "--out", "run")
    assert (code, err.count("ZeroDivisionError")) == (0, 1)
    assert Results.load("run").metrics == tiny_run.results.metrics
    assert Path("run/report.html").exists() == (owner is FigureData)
