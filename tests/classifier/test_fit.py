import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from fsl_core import Model, Support
from fsl_core.classifier.cross_validation import make_fitter
from fsl_core.classifier.effects import old_accuracy
from fsl_core.classifier.fit_features import fit_features
from fsl_core.classifier.setup import Setup
from fsl_core.evaluation.fold import Labelled
from fsl_core.weights import save_weights, snapshot
from support import class_images, write_classes

TINY = ["--backbone", "conv4", "--size", 16]
ROTATED_RIGHT = 6


@pytest.fixture(scope="module")
def setup():
    return Setup.of("conv4", size=16)


def clouds(classes, images, noise=1.5):
    """Made-up features [classes,images,64], with far more noise along a few axes."""
    generator = torch.Generator().manual_seed(0)
    spread = noise * torch.cat([torch.full([4], 6.0), torch.ones(60)])
    centres = torch.randn(classes, 1, 64, generator=generator)
    return centres + spread * torch.randn(classes, images, 64, generator=generator)


def fit_clouds(setup, features):
    labels = np.repeat(np.arange(len(features)), [len(each) for each in features])
    names = [str(label) for label in range(len(features))]
    return fit_features(setup, Labelled(torch.cat(list(features)), labels), names)


def outcomes(model, features):
    """For the features [C,n,D] of the model's first C classes: confidence and success [C,n]."""
    confidence, answers = model.classifier.probabilities(features.flatten(0, 1)).max(1)
    right = answers.view(len(features), -1) == torch.arange(len(features))[:, None]
    return confidence.view_as(right).numpy(), right.float().numpy()


@pytest.mark.slow
def test_what_fit_promises_comes_true_on_fresh_images(setup):
    features = clouds(125, 120, noise=2)
    found, fresh = fit_clouds(setup, features[:25, :20]), features[:, 20:]
    assert found.model.method.options.whiten
    confidence, right = outcomes(found.model, fresh[:25])
    assert 0.5 < right.mean() < 0.92
    assert found.accuracy == pytest.approx(100 * right.mean(), abs=5)
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert [each.shots for each in found.forecasts] == [1, 3, 5]
    for forecast in found.forecasts:
        new, misjudged = [], []
        for group in np.arange(25, 125).reshape(-1, 5):
            model = found.model.add_features({str(c): features[c, : forecast.shots] for c in group})
            after, told = (
                outcomes(model, fresh[[*range(25), *group]])[1],
                old_accuracy(found.model, model),
            )
            new.append(100 * after[25:].mean())
            misjudged.append(100 * (right - after[:25]).mean() - (told.before - told.after))
        assert forecast.new == pytest.approx(np.mean(new), abs=8)
        assert np.mean(misjudged) == pytest.approx(0, abs=3)
    assert told.before == pytest.approx(found.accuracy, abs=4)  # not the training accuracy


@pytest.mark.parametrize("width", [40, 700])
def test_folds_on_restricted_features_score_as_the_method_itself_does(width):
    setup = Setup.of("conv4", size=16)
    setup.backbone.dim, labels = width, np.arange(30) % 5
    features = torch.randn(30, width, generator=torch.Generator().manual_seed(0)) + 1

    def scores(method, rows):
        return method.score_all(method.adapt(Support.of(rows[:6].view(1, 2, 3, -1))), rows[None])

    for candidate in setup.candidates:
        method = make_fitter(candidate, setup.backbone)(Labelled(features[:20], labels[:20]))
        quick, rows = method.restrict(features[20:])
        assert rows.shape[1] < 60
        torch.testing.assert_close(
            scores(quick, rows), scores(method, features[20:]), atol=1e-5, rtol=0
        )


def test_a_class_of_few_images_among_large_ones_is_not_drowned(setup):
    features = clouds(12, 300)
    found = fit_clouds(setup, [*features[:9, :200], features[9, :1], *features[10:, :3]])
    assert found.model.added_classes == ("9", "10", "11")
    assert outcomes(found.model, features[:, 200:])[1][10:].mean() > 0.5


@pytest.mark.slow
def test_a_thousand_classes(fsl, tmp_path, monkeypatch):
    monkeypatch.setattr("fsl_core.classifier.method_choice.validation_score", lambda folds: 0)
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


@pytest.mark.warns(
    "near duplicates: (32|24) images", "Each class is one picture", "With fewer than 5 classes"
)
def test_odd_images_and_names_pass_through_fit_add_and_predict(fsl, tmp_path):
    pytest.importorskip("pillow_heif")
    groups = {"old": ["60", "064", "héron cendré", "[bold]"], "new": ["a, b", "鷺", 'say "no"']}
    for group, names in groups.items():
        for name in names:
            write_forms(tmp_path / group / name, name)
        (tmp_path / group / ".ipynb_checkpoints").mkdir()
    fitted = fsl("fit", "old", "--out", "model", *TINY)
    assert "Held-out accuracy: 100.0% among 4 classes" in fitted.out
    assert "none could be held out" in fitted.err
    assert "Added 鷺 from 9 images" in fsl("add", "model", "new", "--out", "larger").out
    result = fsl("predict", "larger", "old", "new", "--json")
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert result.code == 0 and len(rows) == 7 * 9
    assert [row["label"] for row in rows] == [Path(row["path"]).parent.name for row in rows]


@pytest.mark.warns("1 class had too few", "Too few images were held out")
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
