"""Whatever our own parsers are given, they give a result or a `UserError`.

Each sound input is read too, since a parser that refused everything would pass the rest.
"""

import json
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, settings, strategies as st

from fsl_core import Model, UserError
from fsl_core.components.options import flatten
from fsl_core.recipe.reading import read_with_bases
from fsl_plugins.datasets.manifest import read_manifest
from fsl_plugins.datasets.pickles import read_pickle
from fsl_plugins.datasets.text import read_text
from support import class_images

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
SAVED = Path(__file__).parents[1] / "stored/490db7b/classifier"
WORDS = [
    *',;\t| \n\n\r"#\\/01\0é',
    "a.jpg",
    "a",
    "path",
    "label",
    "split",
    "train",
    "..",
    "C:\\",
    "x" * 300,
]
MANIFEST = b"path,label,split\na.jpg,x,train\na,y,val\n"
RECIPE = b"extends: [quickstart]\nplugins: [a.py]\nseed: &s 1\nstages: {meta: {lr: *s}}\n"
PICKLE = pickle.dumps({"data": np.arange(6, dtype=np.uint8), "labels": [1, 2]}, 2)
VALUES = st.sampled_from(
    [None, True, -1, 0, 3, 1e999, "", "x", "../x", "\0", [], [[]], ["x"], [0], {}, {"name": 1}]
)


def damaged(content):
    """Up to three stretches are replaced."""
    edits = st.tuples(st.integers(0, len(content)), st.integers(0, 3), st.binary(max_size=3))

    def apply(chosen, content=content):
        for start, length, inserted in chosen:
            content = content[:start] + inserted + content[start + length :]
        return content

    return st.lists(edits, min_size=1, max_size=3).map(apply)


def read_as_manifest(content):
    Path("a.jpg").touch()
    Path("a").touch()
    Path("list.csv").write_bytes(content)
    return read_manifest(Path("list.csv"))


def test_the_sound_manifest():
    found = read_as_manifest(MANIFEST)
    rows = [(s, label, p.name) for s in found for label, paths in found[s].items() for p in paths]
    assert rows == [("train", "x", "a.jpg"), ("val", "y", "a")]


@seeded
@given(
    st.lists(st.sampled_from(WORDS), max_size=25).map(lambda w: "".join(w).encode())
    | damaged(MANIFEST)
)
def test_manifests(content):
    with suppress(UserError):
        splits = read_as_manifest(content)
        assert all(
            path.is_file() for files in splits.values() for each in files.values() for path in each
        )


@seeded
@given(
    st.text("aZ ,\néüñß€–", min_size=1, max_size=30),
    st.text("é猫я😀ก", max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_text_is_read_as_it_was_written(western, other, encoding):
    text = f"path,label\na.jpg,{western} {other}\n"
    Path("a.csv").write_bytes(text.encode(encoding))
    assert read_text(Path("a.csv")) == text


def read_as_recipe(content):
    Path("mine.yaml").write_bytes(content)
    return read_with_bases(Path("mine.yaml")).values


def test_the_sound_recipe():
    values = read_as_recipe(RECIPE)
    assert values["stages"]["meta"]["lr"] == 1 and values["dataset"] == {"name": "demo"}


@seeded
@given(damaged(RECIPE))
def test_the_bytes_of_recipes(content):
    with suppress(UserError):
        assert isinstance(read_as_recipe(content), dict)


def read_as_pickle(content):
    Path("a.pkl").write_bytes(content)
    return read_pickle(Path("a.pkl"), "data")


def test_the_sound_pickle():
    assert read_as_pickle(PICKLE)["data"].tolist() == [0, 1, 2, 3, 4, 5]


@seeded
@given(damaged(PICKLE))
def test_pickles(content):
    with suppress(UserError):
        assert "data" in read_as_pickle(content)


def predict_with(folder):
    (answer,) = Model.load(folder).predict(class_images("any", 1)[0], explain=1)
    return answer


def test_the_sound_model():
    answer = predict_with(SAVED / "model")
    assert 0 < answer.probability <= 1 and answer.label in Model.load(SAVED / "model").classes


@seeded
@given(st.data(), VALUES, st.sampled_from(["model.json", "model.json", "gallery.json"]))
def test_any_value_anywhere_in_a_model(data, value, name):
    shutil.copytree(SAVED / "model", "model", dirs_exist_ok=True)
    section = content = json.loads(Path("model", name).read_text("utf-8"))
    *path, last = data.draw(st.sampled_from(sorted(flatten(content)))).split(".")
    for part in path:
        section = section[part]
    section[last] = value
    Path("model", name).write_text(json.dumps(content))
    with suppress(UserError):
        assert 0 <= predict_with("model").probability <= 1


def test_extends_in_diamonds_reads_each_file_once():
    for level in range(25):
        for side in "ab":
            Path(f"{side}{level}.yaml").write_text(
                f"extends: [a{level + 1}.yaml, b{level + 1}.yaml]"
            )
    Path("a25.yaml").write_text("seed: 1\nseed: 2")
    Path("b25.yaml").write_text("name: last")
    found = read_with_bases(Path("a0.yaml"))
    assert found.values == {"seed": 2, "name": "last"} and len(found.problems) == 1
