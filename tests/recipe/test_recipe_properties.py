"""What holds for any recipe. The examples are the same on every run."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from fsl_core import UserError, load_recipe
from fsl_core.components.options import flatten
from fsl_core.recipe.reading import MAX_BYTES
from fsl_core.recipe.yaml_text import dump, parse

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
BASE = """dataset: {name: demo}
backbone: conv4
method:
  name: castle
  synthesizer: {name: neural_dictionary, size: 8}
stages:
  meta:
    steps: 3  # few
    lr: 1e-3
evaluate: {ways: [5], shots: [1, 5]}
"""
LOOKALIKES = ["no", "1e3", "010", "1:30", "null", "~", "", "0x1f", "<<", "a: b", "2026-01-02"]
AWKWARD = " \t\n\r\x85\xa0\0:-[]{},#&*!|>'\"\\%?.ae1é猫"
scraps = st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join)
words = scraps | st.sampled_from(LOOKALIKES)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | words
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


def load(text, *overrides):
    Path("mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recipe("mine.yaml", overrides)


def assert_loads_or_is_explained(text, *overrides):
    try:
        recipe = load(text, *overrides)
    except UserError as error:
        assert all(p.startswith(("mine.yaml", "override ", "the recipe")) for p in error.problems)
    else:
        assert load(recipe.to_yaml()) == recipe


@seeded
@given(st.dictionaries(words, values, max_size=4))
def test_what_is_written_is_read_back(content):
    assert repr(parse(dump(content), str)[0]) == repr(content)


@seeded
@given(
    st.integers(0, len(BASE)),
    st.integers(0, 12),
    scraps,
)
def test_a_damaged_recipe_loads_or_is_explained(start, length, inserted):
    assert_loads_or_is_explained(BASE[:start] + inserted + BASE[start + length :])


@seeded
@given(st.data(), values)
def test_any_value_for_any_setting_loads_or_is_explained(data, value):
    parts = data.draw(st.sampled_from(sorted(flatten(load(BASE).plain())))).split(".")
    key = ".".join(parts[: data.draw(st.integers(1, len(parts)))])
    assert_loads_or_is_explained(BASE, f"{key}={json.dumps(value, ensure_ascii=False)}")


@settings(seeded, max_examples=20)
@given(st.integers(0, 10**9), st.floats(1e-9, 10))
def test_an_override_is_the_same_as_extending(seed, lr):
    Path("base.yaml").write_text(BASE)
    extended = load(f"extends: base.yaml\nseed: {seed}\nstages: {{meta: {{lr: {lr}}}}}")
    assert extended == load(BASE, f"seed={seed}", f"stages.meta.lr={lr}")
    assert (extended.seed, extended.stages["meta"].lr) == (seed, lr)


@settings(seeded, max_examples=40)
@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "  \n", "\t\n", "\n\n", "\n\t\n", "\n# note\n"]),
    st.sampled_from(["", "---\n", "\n\n", "# title\n"]),
    st.sampled_from([": ", ":   ", ":\t"]),
)
def test_the_way_it_was_saved_makes_no_difference(encoding, line_end, start, colon):
    text = (start + BASE).replace(": ", colon).replace("\n", line_end)
    assert load(text.encode(encoding)) == load(BASE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            BASE.replace("dataset", "Dataset"),
            "line 1: Dataset is not an option. Did you mean dataset",
        ),
        ("My first recipe\n" + BASE, "line 1: .*Start a title with #"),
        (BASE.replace("backbone: ", "backbone:"), "line 2: .*a space after the colon"),
        (BASE + 'name: "C:\\Users\\me"', "line 11: .*single quotes"),
        (BASE.replace("  name", "\u00a0\u00a0name"), "line 4: .*non-breaking"),
        (BASE.replace("steps: ", "steps:\u00a0"), "line 8: .*non-breaking"),
        (BASE + "#" * MAX_BYTES, "over 1 MiB"),
    ],
    ids=["case", "title", "colon", "windows path", "pasted indent", "pasted space", "size"],
)
def test_a_slip_of_the_hand_is_named(text, message):
    with pytest.raises(UserError, match=message):
        load(text)
