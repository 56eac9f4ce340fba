import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from fsl_core import Model
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.weights import save_weights, snapshot
from support import class_images, write_classes

TINY = ["--backbone", "conv4", "--size", 16]
ROTATED_RIGHT = 6


@pytest.fixture(scope="module")
def setup():
    return Setup.of("conv4", size=16)


def test_a_class_of_few_images_among_large_ones_is_not_drowned():
    generator = torch.Generator().manual_seed(0)
    spread = 1.5 * torch.cat([torch.full([4], 6.0), torch.ones(60)])
    centres = torch.randn(12, 1, 64, generator=generator)
    features = centres + spread * torch.randn(12, 300, 64, generator=generator)
    counts = [200] * 9 + [1, 3, 3]
    given = torch.cat([each[:count] for each, count in zip(features, counts, strict=True)])
    model = fit_features(given, [f"{label:02}" for label in np.arange(12).repeat(counts)])
    answers = model.classifier.probabilities(features[10:, 200:].flatten(0, 1)).argmax(1)
    assert np.mean(answers.numpy() == np.repeat([10, 11], 100)) > 0.5


@pytest.mark.slow
@pytest.mark.warns("No photo could be held out")
def test_a_thousand_classes(fsl, tmp_path):
    write_classes(tmp_path / "old", {f"old{label}": 2 for label in range(1000)})
    write_classes(tmp_path / "new", {f"new{label}": 1 for label in range(1000)})
    assert "among 1000 classes" in fsl("fit", "old", "--out", "model", *TINY).out
    assert "with 2000 classes" in fsl("add", "model", "new", "--out", "larger").out
    assert fsl("add", "model", "new", "--out", "only", "--replace").code == 0
    answers = list(Model.load("only").predict("new"))
    assert [each.label for each in answers] == [Path(each.path).parent.name for each in answers]
    assert len(answers) == 1000


def write_forms(folder, name):
    """One grey picture of the class `name`, in every form that must read the same."""
    folder.mkdir(parents=True)
    pixels = class_images(name, 200).mean((0, 3)).repeat(8, 0).repeat(8, 1).astype(np.uint8)
    pixels[:32, :32] = 255
    grey, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = ROTATED_RIGHT
    clear = np.array(grey.convert("RGBA"))
    clear[:32, :32] = 0
    grey.save(folder / "grey.png")
    grey.convert("P").save(folder / "palette.png")
    Image.fromarray(clear).save(folder / "clear.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(folder / "deep.tif")
    grey.convert("RGB").convert("CMYK").save(folder / "cmyk.jpeg", quality=95)
    grey.rotate(90).save(folder / "phone.JPG", exif=exif, quality=95)
    grey.resize((300, 300), Image.Resampling.NEAREST).save(folder / "large.bmp")
    grey.save(folder / "web.webp", lossless=True)
    grey.convert("RGB").save(folder / "apple.heic", quality=95)
    for junk in ("._grey.png", ".DS_Store", "Thumbs.db", "notes.txt", "__MACOSX/a.png"):
        (folder / junk).parent.mkdir(exist_ok=True)
        (folder / junk).write_text("not an image")


@pytest.mark.warns("near duplicates: (32|24) images", "the forecast means nothing")
def test_odd_images_and_names_pass_through_fit_add_and_predict(fsl, tmp_path):
    pytest.importorskip("pillow_heif")
    groups = {"old": ["60", "064", "héron cendré", "[bold]"], "new": ["a, b", "鷺", 'say "no"']}
    for group, names in groups.items():
        for name in names:
            write_forms(tmp_path / group / name, name)
        (tmp_path / group / ".ipynb_checkpoints").mkdir()
    fitted = fsl("fit", "old", "--out", "model", *TINY)
    assert "among 4 classes" in fitted.out
    assert "Expect 0% to 100%" in fitted.out
    assert "Added 鷺 from" in fsl("add", "model", "new", "--out", "larger").out
    result = fsl("predict", "larger", "old", "new", "--json")
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert result.code == 0 and len(rows) == 7 * 9
    assert [row["label"] for row in rows] == [Path(row["path"]).parent.name for row in rows]


def test_the_smallest_folder_gives_a_model_that_names_no_path(fsl, setup, tmp_path):
    save_weights(tmp_path / "start.safetensors", snapshot(setup.backbone.network()))
    write_classes(tmp_path / "in", {"a": 2, "b": 2, "c": 1})
    assert fsl("fit", "in", "--out", "model", *TINY, "--weights", "start.safetensors").code == 0
    (tmp_path / "start.safetensors").unlink()
    assert all(bytes(tmp_path) not in file.read_bytes() for file in Path("model").iterdir())
    assert next(Model.load("model").predict("in/c")).label == "c"


@pytest.mark.parametrize(
    ("counts", "arguments", "message"),
    [
        ({"a": 3, "b": 3, "heron": 0}, TINY, 'class "heron" in in has 0 images'),
        ({"a": 3, "b": 1}, TINY, "two classes of at least 2 images"),
        ({"a": 2, "b": 2}, ["--backbone", "conv"], "Did you mean conv4?"),
        ({"a": 2, "b": 2}, ["--backbone", "conv4", "--size", 2], "size is 2"),
        ({"a": 2, "b": 2}, ["--backbone", "conv4", "--size", 0], "size is 0"),
        ({"a": 2, "b": 2}, [*TINY, "--background", "pale"], "is no colour"),
        ({"a": 2, "b": 2}, [*TINY, "--value-range", 9, 1], "from a lower value"),
        ({"a": 2, "b": 2}, [*TINY, "--weights", "absent.pt"], "absent.pt"),
    ],
)
def test_a_mistake_is_explained(fsl, tmp_path, counts, arguments, message):
    write_classes(tmp_path / "in", counts)
    result = fsl("fit", "in", "--out", "model", *arguments)
    assert result.code == 2 and message in result.err and not Path("model").exists()


def test_fit_and_add_name_every_unreadable_image(fsl, tiny_run, tmp_path):
    write_classes(tmp_path / "in", {"a": 3, "b": 3})
    Path("in/a/empty.jpg").touch()
    Path("in/b/cut.png").write_bytes(Path("in/b/000.png").read_bytes()[:99])
    for command in (["fit", "in", *TINY], ["add", tiny_run.folder, "in"]):
        result = fsl(*command, "--out", "model")
        assert result.code == 2 and "empty.jpg" in result.err and "cut.png" in result.err
        assert not Path("model").exists()


def test_the_default_backbone_is_downloaded_or_the_way_out_is_named(fsl, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("No network.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    result = fsl("fit", write_classes(tmp_path / "in", {"a": 2, "b": 2}), "--out", "model")
    assert result.code == 2 and "No network." in result.err and "as --weights" in result.err


@pytest.mark.slow
def test_dinov2s_own_checkpoint_fits_the_default_backbone():
    theirs = timm.create_model("vit_small_patch14_dinov2.lvd142m").state_dict()  # at 518 px
    extras = {None: {"mask_token": torch.zeros(1, 384)}, "vit_small_patch14_dinov2.lvd142m": {}}
    for name, extra in extras.items():
        torch.save(theirs | extra, "dinov2.pth")
        ours = Setup.of(name, weights="dinov2.pth").backbone.network().state_dict()
        assert ours["pos_embed"].shape == (1, 257, 384)
        assert torch.equal(ours["blocks.3.attn.qkv.weight"], theirs["blocks.3.attn.qkv.weight"])
