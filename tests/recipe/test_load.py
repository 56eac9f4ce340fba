import shutil
from pathlib import Path

import pytest

from fsl_core import UserError, load_recipe
from fsl_core.recipe.library import BUILTIN, builtin_recipes

BASE = "dataset: demo\nbackbone: conv4\nmethod: castle\n"


def load(text, *overrides):
    Path("mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recipe("mine.yaml", overrides)


def problems(text, *overrides):
    with pytest.raises(UserError) as caught:
        load(text, *overrides)
    return sorted(caught.value.problems)


@pytest.mark.parametrize("name", builtin_recipes())
@pytest.mark.slow
def test_a_built_in_recipe_is_valid_and_survives_being_resolved(name):
    recipe = load_recipe(f"recipes/{name}.yaml")
    assert builtin_recipes()[name].read_text().splitlines()[0].endswith(f"fsl run {name}")
    assert load(recipe.to_yaml()) == recipe == load_recipe(name)


def test_all_mistakes_come_at_once_with_file_line_and_suggestion():
    text = """dataset: demo
backbone: conv4
method:
  name: castle
  synthesizer: {name: neural_dictionary, sise: 3}
evaluate:
  shot: [1]
  tasks: many
tracker: mlfow
seed: 1
seed: true
"""
    assert problems(text, "stages.meta.lr=-1") == sorted(
        [
            "mine.yaml, line 5: method.synthesizer.sise is not an option. "
            "Did you mean method.synthesizer.size?",
            "mine.yaml, line 7: evaluate.shot is not an option. Did you mean evaluate.shots?",
            "mine.yaml, line 8: evaluate.tasks is 'many', but it should be a valid integer, "
            "unable to parse string as an integer.",
            'mine.yaml, line 9: there is no tracker "mlfow". Did you mean mlflow?',
            "mine.yaml, line 11: seed is set twice, first at mine.yaml, line 10. Remove one.",
            "mine.yaml, line 11: seed can't be true or false.",
            "override stages.meta.lr=-1: stages.meta.lr is -1, but it should be greater than 0.",
            "override stages.meta.lr=-1: stages.meta.steps is missing.",
        ]
    )


def test_a_mistake_in_a_base_names_the_base():
    Path("base.yaml").write_text(BASE + "sead: 1\n")
    assert problems("extends: base.yaml") == [
        "base.yaml, line 4: sead is not an option. Did you mean seed?"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "evaluate:\n\ttasks: 5\n", "line 5: YAML doesn't allow tabs"),
        (BASE + "evaluate: {tasks: 5\n", "isn't valid YAML"),
        ("extends: mine.yaml", "line 1: extends goes in a cycle: mine.yaml → mine.yaml"),
        ("extends: quickstrat", "line 1: there is no recipe quickstrat. Did you mean quickstart?"),
        ("- a list", "a recipe is a mapping"),
        (BASE + "seed: !!python/object/apply:os.getpid []", "line 4: the tag"),
        (BASE + "stages: {metta: {steps: 1}}", 'no objective "metta". Did you mean meta?'),
        (BASE.encode() + b"name: caf\xe9", "line 4: this isn't UTF-8"),
        ("a: " + "[" * 5000, "nested over"),
        ("a: &a [*a]", "aliases expanded"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "aliases expanded",
        ),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_files(text, message):
    (problem,) = problems(text)
    assert problem.startswith("mine.yaml, line") and message in problem


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_follow_yaml_1_2(encoding):
    text = BASE + "name: no\nseed: 010\nstages: {meta: {steps: 08, lr: 1e-4}}\n"
    recipe = load(text.replace("\n", "\r\n").encode(encoding), "stages.meta.weight_decay=1e-5")
    meta = recipe.stages["meta"]
    assert (recipe.name, recipe.seed) == ("no", 10)
    assert (meta.steps, meta.lr, meta.weight_decay) == (8, 1e-4, 1e-5)
    assert load(recipe.changed(name="1e3").to_yaml()).name == "1e3"


def test_overriding_an_alias_leaves_its_twin():
    stages = load_recipe("quickstart", ["stages.meta.augment.rotate=1"]).stages
    assert (stages["pretrain"].augment.rotate, stages["meta"].augment.rotate) == (10, 1)


def test_another_name_drops_the_old_options_and_the_same_name_keeps_them():
    Path("base.yaml").write_text(BASE.replace("castle", "{name: castle, classifiers: 7}"))
    assert load("extends: base.yaml\nmethod: castle").method.options.classifiers == 7
    assert load("extends: base.yaml\nmethod: protonet").method.name == "protonet"
    recipe = load("extends: base.yaml", "method.temperature=3", "method.name=protonet")
    assert recipe.method.options.temperature == 3


def test_an_option_of_a_default_component_can_be_overridden():
    recipe = load(BASE, "method.synthesizer.size=0", "tracker.experiment=mine")
    assert recipe.method.options.synthesizer.options.size == 0
    assert recipe.tracker.options.experiment == "mine"


def test_the_method_supplies_the_sampler():
    Path("mine.yaml").write_text(BASE + "stages: {meta: {steps: 1}}")
    for method, queries in {"protonet": (5, 0), "castle": (0, 128)}.items():
        recipe = load_recipe("mine.yaml", {"method": method, "stages.meta.sampler.shots": 5})
        sampler = recipe.stages["meta"].sampler.options
        assert (sampler.shots, sampler.queries, sampler.seen_queries) == (5, *queries)


def test_a_file_of_the_users_comes_before_a_built_in():
    Path("recipes").mkdir()
    Path("recipes/quickstart.yaml").write_text(BASE + "seed: 7")
    assert load_recipe("recipes/quickstart.yaml").seed == 7


def test_an_override_needs_a_value():
    assert "name=value" in problems(BASE, "seed")[0]


@pytest.mark.parametrize(
    "override", ["method=protnet", "method={name: protnet}", "method.name=protnet"]
)
def test_a_mistake_in_an_override_is_not_blamed_on_the_recipe(override):
    (problem,) = problems(BASE.replace("castle", "{name: castle}"), override)
    assert problem.startswith(f"override {override}: ") and "Did you mean protonet?" in problem


def test_a_copy_of_the_library_has_its_own_bases(monkeypatch):
    library = shutil.copytree(BUILTIN, "clone/recipes")
    with Path(library, "base/omniglot_conv4.yaml").open("a") as file:
        file.write("seed: 7\n")
    Path("mine.yaml").write_text("extends: clone/recipes/base/castle_on_best_omniglot.yaml")
    assert load_recipe("mine.yaml").seed == 7 and load_recipe("castle_omniglot").seed == 0
    shutil.copy(builtin_recipes()["castle_omniglot"], "copied.yaml")
    assert load_recipe("copied.yaml").method.name == "castle"
    assert (BUILTIN / "castle_tiered.yaml").is_file()
    with pytest.raises(UserError, match="no recipe"):
        load_recipe("clone/castle_omniglot.yaml")
    assert load_recipe(Path("clone/recipes/castle_omniglot.yaml").absolute()).seed == 7
    monkeypatch.chdir("clone")
    assert load_recipe("recipes/castle_omniglot.yaml").seed == 7


def test_no_two_data_sets_have_a_recipe_of_one_name():
    files = {*BUILTIN.rglob("*.yaml")} - {*BUILTIN.glob("base/*"), *BUILTIN.glob("sweeps/*")}
    assert files == set(builtin_recipes().values())
