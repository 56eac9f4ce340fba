import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Model, UserError, fit, suggest
from fsl_core.classifier import selection
from fsl_core.classifier.selection import select_photos
from shapes import FLAGS, TINY, at, save

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "mixed": (150, 150, 0)}


def paint(root, counts, seed=0):
    random = np.random.default_rng(seed)
    for name, count in counts.items():
        for number in range(count):
            pixels = np.uint8(random.uniform(0.8, 1, (16, 16, 3)) * COLOURS[name])
            save(pixels, Path(root, name, f"{number}.png"))


def clusters(sizes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    return torch.eye(16)[labels] + 0.05 * torch.randn(len(labels), 16, generator=generator), labels


def test_each_typical_photo_adds_the_most_to_what_is_covered():
    features, _ = clusters([9, 6, 4, 2])
    units = torch.nn.functional.normalize(features.double())
    centred = torch.nn.functional.normalize(units - units.mean(0))
    likeness, expected = (centred @ centred.T).exp(), [0]
    for _ in range(5):
        covered = {row: likeness[[*expected, row], 1:].amax(0).sum() for row in range(1, 21)}
        expected.append(max(covered, key=covered.get))
    found = select_photos(features[1:], features[:1], None, 3)
    assert found == [(row - 1, "typical") for row in expected[1:4]]


def test_small_classes_are_reached_before_large_ones_are_repeated():
    features, labels = clusters([40, 20, 10, 5, 3])
    found = [row for row, _ in select_photos(features, features[:0], None, 5)]
    assert labels[found].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("classes", [None, 1, 3])
def test_every_photo_comes_once_and_copies_come_last(classes, monkeypatch):
    monkeypatch.setattr(selection, "MAX_COMPARED", 7)
    features = clusters([8, 8, 4])[0].repeat(2, 1)
    probabilities = classes and features[:, :classes].softmax(1)
    found = [row for row, _ in select_photos(features, features[:0], probabilities, 99)]
    assert sorted(found) == list(range(40)) and len({row % 20 for row in found[:20]}) == 20


def test_without_a_model_the_photos_are_spread_over_the_folder(fsl):
    paint("inbox", {"red": 12, "green": 4, "blue": 2})
    code, out, _ = fsl("suggest", "inbox", "--count", 3, "--json", *FLAGS)
    paths = [json.loads(line)["path"] for line in out.splitlines()]
    assert code == 0 and {Path(path).parent.name for path in paths} == {"red", "green", "blue"}
    assert fsl("suggest", "inbox", "--count", 3, *FLAGS).out.splitlines() == paths


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("suggest")
    paint(root / "known", {"red": 4, "green": 4}, seed=1)
    fit(root / "known", **TINY).model.save(root / "model")
    return root


@pytest.mark.parametrize("has_gallery", [True, False])
def test_a_model_asks_for_the_doubtful_and_the_unfamiliar(saved, has_gallery):
    model = Model.load(saved / "model")
    paint("inbox", {"red": 9, "green": 9, "blue": 1, "mixed": 1})
    found = suggest("inbox", model if has_gallery else model.without_gallery(), count=2)
    assert [each.reason for each in found] == ["doubtful", "unfamiliar"]
    assert {Path(each.path).parent.name for each in found} == {"blue", "mixed"}
    for each, answer in zip(found, model.predict([each.path for each in found]), strict=True):
        assert (each.guess, each.probability) == (answer.label, pytest.approx(answer.probability))


def test_the_photos_that_a_model_learned_from_arent_asked_for(fsl, saved):
    shutil.copytree(saved / "known", "inbox")
    code, out, err = fsl("suggest", "inbox", "--model", saved / "model")
    assert (code, out) == (0, "") and "learned from every photo" in err
    paint("inbox", {"blue": 1})
    assert fsl("suggest", "inbox", "--model", saved / "model").out.count(".png") == 1


@pytest.mark.warns("left out 1 unreadable file")
def test_an_unreadable_file_is_named_and_left_out(fsl):
    at("inbox/broken.jpg").write_text("junk")
    assert fsl("suggest", "inbox", *FLAGS).code == 2
    paint("inbox", {"red": 2})
    code, out, err = fsl("suggest", "inbox", *FLAGS)
    assert code == 0 and len(out.splitlines()) == 2 and "broken.jpg" in err


def test_mistakes_are_explained(fsl, saved):
    Path("empty").mkdir()
    for arguments, message in {
        ("gone",): "no such folder",
        ("empty",): "no images in empty",
        (saved / "known", "--model", saved / "model", "--size", 16): "takes no --size",
    }.items():
        code, _, err = fsl("suggest", *arguments)
        assert code == 2 and message in err
    with pytest.raises(UserError, match="at least 1"):
        suggest(saved / "known", count=0)
