"""The methods that read names, in each evaluation and with no shots."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from fsl_core import (
    Method,
    Model,
    Support,
    Tags,
    UserError,
    benchmark,
    build,
    check,
    compare,
    evaluate,
    ops,
    run,
)
from fsl_core.data.readable_names import make_readable
from support import build_method, write_classes

pytestmark = pytest.mark.usefixtures("words")
METHODS = ["zero_shot", "tip_adapter", "linear_probe", "blend"]
UNTRAINED = ["backbone={name: words}", "stages={pretrain: {steps: 0}, meta: {steps: 0}}"]


@pytest.mark.parametrize("method", METHODS)
def test_names_alone_classify_in_every_evaluation(tiny_recipe, method):
    evaluations = (
        "[episodic, all_classes, sessions, all_way, seen_from_shots, {name: open_set, unknown: 1}]"
    )
    settings = [f"method={method}", f"evaluate={{shots: 0, evaluations: {evaluations}}}"]
    found = run(tiny_recipe, [*UNTRAINED, *settings], out="run").results.metrics
    for key in ("3w0s/u_to_u", "3w0s/hm_calibrated", "all0s/acc_n_calibrated", "unseen0s/acc"):
        assert found[f"test/{key}"]["mean"] > 90, key
    assert found["test/sessions/last_hm"]["mean"] > 80
    assert f"{method} ¶" in compare("run").markdown().replace("tiny", method)

    Model.load("run").add_classes(names={"x1": "okapi"}).save("larger")
    answers = Model.load("larger").predict(write_classes(Path("new"), {"okapi": 4}))
    assert [each.label for each in answers] == ["x1"] * 4


def test_coded_classes_get_readable_names_and_the_prompts(tiny_recipe, photos):
    shutil.copytree(photos, "coded")
    folders = sorted(Path("coded/test").iterdir())
    Path("names.txt").write_text("".join(f"{n}: {each.name}\n" for n, each in enumerate(folders)))
    for number, folder in enumerate(folders):
        folder.rename(folder.with_name(str(number)))
    settings = [*UNTRAINED, "method=zero_shot", "dataset.root=coded", "evaluate.metrics=u_to_u"]
    with pytest.raises(UserError, match=r"only numbers its classes.*dataset\.names_file"):
        check(tiny_recipe, settings)

    def accuracy(*more):
        found = run(tiny_recipe, [*settings, "dataset.names_file=names.txt", *more]).results
        return found.metrics["test/3w1s/u_to_u"]["mean"]

    assert accuracy() == 100 and accuracy("method.prompts=['not {}']") < 70


def write_exchanged_names(photos):
    """A file in which each seen class has the next one's name."""
    seen = sorted(each.name for each in (photos / "train").iterdir())
    pairs = zip(seen, [*seen[1:], seen[0]], strict=True)
    Path("names.txt").write_text("".join(f"{name}: {other}\n" for name, other in pairs))
    return "dataset.names_file=names.txt"


def test_a_run_is_evaluated_again_with_other_names(tiny_recipe, photos):
    first = run(tiny_recipe, [*UNTRAINED, "method=zero_shot"], out="run").results.metrics
    again = evaluate("run", [write_exchanged_names(photos)]).results.metrics
    assert first["test/3w1s/s_to_s"]["mean"] > 90 > 10 > again["test/3w1s/s_to_s"]["mean"]


TRAINED = """
import torch
from fsl_core import TextMethod, hookimpl, ops

class Scaled(TextMethod):
    name = "scaled"
    stages = {"meta": {"sampler": {"name": "episodes", "ways": 3}, "freeze": ["backbone"]}}

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.scale = torch.nn.Parameter(torch.tensor(1.0))

    def adapt(self, support):
        return support.text

    def score(self, state, query):
        return self.scale * ops.unit(query) @ state.mT

@hookimpl
def fsl_components():
    return [Scaled]
"""


def test_a_method_trains_on_names_and_trains_again_on_others(tiny_recipe, photos):
    Path("scaled.py").write_text(TRAINED)
    stages = "stages={pretrain: {steps: 0}, meta: {steps: 20, lr: 0.1, sampler: {queries: 2}}}"
    settings = [UNTRAINED[0], stages, "plugins=scaled.py", "method=scaled"]
    exchanged = write_exchanged_names(photos)
    right, wrong = (
        run(tiny_recipe, [*settings, *more], out=out, shared_stages=Path("stages")).model.method
        for out, more in (("right", []), ("wrong", [exchanged]))
    )
    assert right.scale > 1 > wrong.scale
    with pytest.raises(UserError, match=r"names_file can't change without training"):
        evaluate("right", [exchanged])


@pytest.mark.parametrize(
    "name, words",
    [
        ("n01532829", "house finch"),
        ("n99999999", "n99999999"),
        ("n02085620-Chihuahua", "Chihuahua"),
        ("001.Black_footed_Albatross", "Black footed Albatross"),
        ("GrannySmith", "Granny Smith"),
        ("iPhone", "iPhone"),
        ("--", "--"),
    ],
)
def test_a_name_is_put_in_words(name, words):
    assert make_readable(name) == words


@pytest.mark.parametrize(
    "settings, problem",
    [
        (["evaluate.shots=[0,1]"], "castle doesn't read class names"),
        (["method=zero_shot"], "conv4 has no text side.*google/siglip"),
        (["method={name: blend, prompts: a photo}"], "must each have {}"),
        (["dataset.names_file=none.txt"], "none.txt"),
    ],
)
def test_mistakes_are_found_before_the_run(tiny_recipe, settings, problem):
    with pytest.raises(UserError, match=problem):
        check(tiny_recipe, settings)


@pytest.mark.warns("No stage has trained")
def test_a_method_may_ask_for_the_names_alone(photos):
    class Spelling(Method):
        tags, stages, met = Tags(uses_names=True), {}, set()

        def adapt(self, support):
            self.met.update(support.names.flat)
            return support.mean()

        def score(self, state, query):
            return ops.cosine(query, state)

    benchmark(
        build(Spelling, "conv4", size=16),
        {"name": "image_folder", "root": photos},
        ways=5,
        shots=0,
        queries=2,
        tasks=2,
    )
    assert Spelling.met == {f"class{n}" for n in range(12, 17)}


def test_shots_come_from_train_and_queries_from_val_or_test():
    write_classes(Path("data/train"), {"cat": 6, "dog": 6, "fox": 6})
    write_classes(Path("data/test"), {"cat": 9, "fox": 9})
    recipe = {
        "dataset": {"name": "same_classes", "root": "data", "val_images": 2, "test_images": 7},
        "backbone": "words",
        "method": "blend",
        "preprocess": {"size": 16},
        "evaluate": {"shots": [0, 4], "draws": 2},
        "tracker": "none",
    }
    for split, count in (("test", 14), ("val", 6)):
        values = run(recipe, [f"evaluate.split={split}"]).results.values
        assert [(each.shape, each.mean()) for each in values.values()] == [((2, count), 100)] * 2
    with pytest.raises(UserError, match=r'"cat" .* has 4 images; all_way takes 5 shots'):
        check(recipe, ["evaluate.shots=5"])


def make_task(ways=3, shots=4, dim=4):
    torch.manual_seed(0)
    features, query = torch.randn(1, ways, shots, dim).double(), torch.randn(1, 5, dim).double()
    text = ops.unit(torch.randn(1, ways, dim).double())
    return Support(*list(vars(Support.of(features)).values())[:3], text=text), query


def test_tip_adapter_is_the_papers_equation():
    (support, query), method = make_task(), build_method("tip_adapter", alpha=2.0, beta=3.0)
    keys, tested = ops.unit(support.flat()[0][0]), ops.unit(query[0])
    cache = torch.exp(-3 * (1 - tested @ keys.T)) @ support.one_hot()[0]
    expected = 2 * cache + 100 * tested @ support.text[0].T
    torch.testing.assert_close(method.score(method.adapt(support), query)[0], expected)


def test_the_linear_probe_without_names_is_logistic_regression():
    support, query = make_task()
    method = build_method("linear_probe", name_weight=0.0, penalty=0.5)
    shots, labels, _ = support.flat()
    centre = ops.unit(shots[0]).mean(0)
    theirs = LogisticRegression(C=2, fit_intercept=False, tol=1e-8)
    theirs.fit(ops.unit(shots[0]) - centre, labels)
    found = method.score(method.adapt(support), query)[0].softmax(-1)
    np.testing.assert_allclose(found, theirs.predict_proba(ops.unit(query[0]) - centre), atol=1e-4)
