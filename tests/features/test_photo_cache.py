"""A photo is embedded once across commands, and never mistaken for another."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import Model, UserError, fit
from fsl_core.data.io import cache
from fsl_core.features import photos
from fsl_core.files import cache_root
from shapes import FLAGS, SHAPES, TINY, draw, save, write_shapes


@pytest.fixture(autouse=True)
def decoded(monkeypatch, tmp_path):
    """The names of the images that were decoded to be embedded, with a cache of the test's own."""
    monkeypatch.setenv("FSL_CACHE", str(tmp_path / "cache"))
    names, decode = [], photos.decode
    monkeypatch.setattr(photos, "decode", lambda *given: names.append(given[2]) or decode(*given))
    return names


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("cached")
    fit(write_shapes(root / "photos", 2, SHAPES[:5]), **TINY).model.save(root / "model")
    return root / "model"


@pytest.fixture
def model(saved):
    write_shapes("inbox", 2, SHAPES[:5], start=20)
    return Model.load(saved)


def embed_afresh(model):
    return model.embed([path.read_bytes() for path in sorted(Path("inbox").glob("*/*"))])


def test_commands_share_features_even_of_copied_files(fsl, decoded):
    write_shapes("photos", 2, SHAPES[:5])
    write_shapes("later", 2, SHAPES[:5], start=10)
    assert fsl("fit", "photos", "--out", "model", *FLAGS).code == 0
    tested = fsl("test", "model", "later", "--json")
    assert len(decoded) == 20
    shutil.copytree("photos", "copied")
    assert fsl("fit", "copied", "--out", "again", *FLAGS).code == 0
    assert fsl("test", "again", "later", "--json").out == tested.out
    assert len(fsl("predict", "model", "photos", "later", "--json").out.splitlines()) == 20
    assert len(decoded) == 20


def test_a_changed_file_is_embedded_again_and_stays_in_its_place(model, decoded):
    before, path = model.embed("inbox"), Path("inbox/disc/20.png")
    status = path.stat()
    save(draw("wedge", 99), path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = model.embed("inbox")
    assert decoded[10:] == [str(path)]
    assert np.flatnonzero((after != before).any(1)).tolist() == [2]
    np.testing.assert_allclose(after, embed_afresh(model), atol=1e-5)


def test_a_file_that_changes_while_it_is_read_isnt_kept(model, monkeypatch):
    path, decode, expected = Path("inbox/disc/20.png"), photos.decode, embed_afresh(model)
    content = path.read_bytes()

    def change_first(raw, *rest):
        if raw == path:
            save(draw("wedge", 99), path)
        return decode(raw, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(photos, "decode", change_first)
        model.embed("inbox")
    path.write_bytes(content)
    np.testing.assert_allclose(model.embed("inbox"), expected, atol=1e-5)


@pytest.mark.parametrize("change", ["weights", "code", "decoding"])
def test_another_encoder_has_features_of_its_own(model, change):
    before, backbone = model.embed("inbox"), model.method.backbone
    if change == "weights":
        with torch.no_grad():
            next(backbone.parameters()).mul_(2)
    elif change == "code":
        backbone.register_forward_hook(lambda _, __, features: features + 1)
    else:
        backbone.preprocess = backbone.preprocess.changed(interpolation="bilinear")
    after = model.embed("inbox")
    assert not np.allclose(after, before)
    np.testing.assert_allclose(after, embed_afresh(model), atol=1e-5)


@pytest.mark.parametrize("damage", ["header", "value", "end"])
def test_a_damaged_cache_is_mended(model, decoded, damage):
    expected = model.embed("inbox")
    (table,) = cache_root().glob("photos/*/table.sqlite")
    content = table.read_bytes()
    assert expected[3].tobytes() in content
    damaged = {
        "header": b"junk" + content[4:],
        "value": content.replace(expected[3].tobytes(), expected[4].tobytes()),
        "end": content[: len(content) // 2],
    }
    table.write_bytes(damaged[damage])
    np.testing.assert_allclose(model.embed("inbox"), expected, atol=1e-5)
    decoded.clear()
    np.testing.assert_allclose(model.embed("inbox"), expected, atol=1e-5)
    assert not decoded


@pytest.mark.warns("can't write to the cache")
def test_photos_are_embedded_without_a_cache(model, caplog):
    cache_root().write_text("a file is in its way")
    np.testing.assert_array_equal(model.embed("inbox"), embed_afresh(model))
    assert caplog.text.count("can't write to the cache") == 1


def test_only_files_are_kept_and_they_can_be_pruned_or_refused(model, monkeypatch):
    embed_afresh(model)
    with monkeypatch.context() as patch:
        patch.setenv("FSL_CACHE_GB", "0")
        model.embed("inbox")
    assert not cache.entries()
    model.embed("inbox")
    assert cache.prune(0) > 0 and not list(cache_root().glob("photos/*"))


def test_all_unreadable_training_photos_are_named_at_once(model):
    for name in ("cross/00.png", "stripes/99.png"):
        Path("inbox", name).write_bytes(b"junk")
    with pytest.raises(UserError, match=r"(?s)cross/00.png.*stripes/99.png"):
        model.add_classes("inbox")
