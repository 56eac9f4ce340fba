import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fsl_core import Preprocess, run
from fsl_core.data.quality.audit import Audit
from fsl_core.data.quality.duplicates import exact_groups, near_pairs, signatures
from fsl_core.data.quality.leaks import leaks
from fsl_core.model.photos import read_photos
from support import write_classes


def picture(seed, side=96):
    """Smooth, as a photo is."""
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


def file_names(duplicates):
    return [[Path(image["image"]).name for image in found["images"]] for found in duplicates]


@pytest.fixture
def leaky(photos):
    root = Path(shutil.copytree(photos, "leaky"))
    shutil.copy(root / "train/class00/000.png", root / "test/class12/copy.png")
    return root


def test_exact_groups():
    groups = exact_groups(np.array([9, 5, 9, 7, 5, 9], np.uint64))
    assert [group.tolist() for group in groups] == [[0, 2, 5], [1, 4]]
    assert exact_groups(np.array([1, 2], np.uint64)) == []


def test_the_search_finds_every_pair_that_comparing_all_would():
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(3000, 100, generator=generator)
    points[2000:] = points[:1000] + 0.3 * torch.randn(1000, 100, generator=generator)
    points = torch.nn.functional.normalize(points)
    expected = {tuple(pair) for pair in ((points @ points.T).triu(1) >= 0.95).nonzero().tolist()}
    assert len(expected) > 500 and near_pairs(points).keys() == expected


def test_like_frames_and_blank_images_are_not_duplicates():
    framed = np.stack([np.array(picture(seed)) // 8 for seed in range(20)])
    framed[:, :6] = framed[:, -6:] = framed[:, :, :6] = framed[:, :, -6:] = 255
    framed[-2:] = np.array([10, 200]).reshape(2, 1, 1, 1)
    assert near_pairs(signatures(framed)) == {}


def test_the_audit_finds_an_exact_and_a_recompressed_copy_in_the_test_split(fsl, leaky):
    picture(0, 200).save(leaky / "train/class01/0-original.png")
    picture(0, 200).resize((70, 70)).save(leaky / "test/class13/small.jpg", quality=40)
    code, out, _ = fsl("data", "audit", leaky, "--out", "audit")
    found = json.loads(Path("audit/audit.json").read_text())
    assert code == 0 and "class12 (13)" in out and "1 pair, 1 across splits" in out
    assert file_names(found["exact"]) == [["000.png", "copy.png"]]
    assert file_names(found["near"]) == [["0-original.png", "small.jpg"]]
    assert found["leaks"]["test"] == {"shared_classes": 0, "duplicates": 1}
    for sheet in ("contact_sheet", "duplicates"):
        assert len(np.unique(Image.open(f"audit/{sheet}.png"))) > 200


@pytest.mark.warns("a run would be refused")
def test_data_that_a_run_would_refuse_is_still_audited(fsl):
    write_classes(Path("few"), {"a": 2, "b": 3, "empty": 0})
    code, out, err = fsl("data", "audit", "few", "--json")
    assert code == 0 and "a run would be refused" in err
    assert json.loads(out)["classes"] == {"all": {"a": 2, "b": 3, "empty": 0}}


@pytest.mark.warns("copies or near", "under two labels", "Left out of the test split")
def test_a_run_leaves_leaks_out_and_says_so(leaky, tiny_recipe, tiny_run):
    write_classes(leaky / "test", {"class03": 5})
    assert leaks(Audit.of(read_photos(leaky), Preprocess(size=16)).data)["test"] == {
        "shared_classes": 1,
        "duplicates": 6,
    }
    overrides = [f"dataset.root={leaky}", "stages.pretrain.steps=0", "stages.meta.steps=0"]
    provenance = run(tiny_recipe, overrides).results.provenance
    assert provenance["data"]["leaks"]["test"] == {"shared_classes": 0, "duplicates": 0}
    caveats = " ".join(provenance["caveats"])
    assert "test split: 1 class" in caveats and "1 image of test" in caveats
    clean = tiny_run.results.provenance["data"]["leaks"]
    assert not any(count for leak in clean.values() for count in leak.values())


def test_prepare_builds_the_stores_that_the_run_uses(fsl, tiny_recipe, photos, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", "cache")
    code, out, _ = fsl("data", "prepare", photos, "preprocess.size=16")
    built = sorted(Path("cache/stores").iterdir())
    assert code == 0 and "16×16" in out and built
    assert fsl("data", "prepare", tiny_recipe).code == 0
    assert fsl("run", tiny_recipe, "--smoke").code == 0
    assert sorted(Path("cache/stores").iterdir()) == built


def test_an_unknown_source_is_refused(fsl):
    code, _, err = fsl("data", "prepare", "photoz")
    assert code == 2 and "photoz is no folder, file or data set" in err
