"""Images that once were misread or refused."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fsl_core import Model, Preprocess, Split, UserError, check, fit, load_recipe
from fsl_core.data import class_folders
from fsl_core.data.io import formats
from fsl_core.data.io.decode import decode
from fsl_core.data.quality.survey import value_range
from fsl_core.model.photos import read_photos
from shapes import FLAGS, SHAPES, TINY, dicom, draw, exif, save, write_shapes

WHOLE = Preprocess(size=64, channels=1, value_range="full")


def read(name, **changes):
    return decode(Path(name), WHOLE.changed(**changes), str(name))[..., 0].astype(float)


def wide(pixels):
    return pixels.astype(np.uint16) * 16


def rgb(pixels):
    return np.dstack([pixels] * 3)


DEEP = {
    "12 in 16.png": lambda p, f: save(wide(p), f),
    "10 in 16.tif": lambda p, f: save(wide(p) // 4, f),
    "14 in 16.pgm": lambda p, f: save(wide(p) * 4, f),
    "8 in 16.tif": lambda p, f: save(p.astype(np.uint16), f),
    "offset.jp2": lambda p, f: save(p.astype(np.uint16) + 29_000, f),
    "signed.tif": lambda p, f: tifffile.imwrite(f, p.astype(np.int16) * 8 - 1000),
    "kelvin.tif": lambda p, f: save(p.astype(np.float32) / 10 + 280, f),
    "just over 1.tif": lambda p, f: save(p.astype(np.float32) / 230, f),
    "rgb.png": lambda p, f: f.write_bytes(imagecodecs.png_encode(rgb(wide(p)))),
    "rgb.tif": lambda p, f: tifffile.imwrite(f, rgb(wide(p)), compression="lzw"),
    "planes.tif": lambda p, f: tifffile.imwrite(f, np.stack([wide(p)] * 3), photometric="rgb"),
    "float rgb.tif": lambda p, f: tifffile.imwrite(f, rgb(p) / np.float32(255), photometric="rgb"),
    "white is zero.tif": lambda p, f: tifffile.imwrite(f, 4095 - wide(p), photometric="miniswhite"),
    "turned.tif": lambda p, f: tifffile.imwrite(f, np.rot90(wide(p)), extratags=[(274, 3, 1, 6)]),
    "scan.dcm": lambda p, f: dicom(wide(p), f),
    "negative.dcm": lambda p, f: dicom(4095 - wide(p), f, b"MONOCHROME1 "),
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_pixels_decode_with_the_contrast_of_their_8_bit_form(kind):
    suffix = Path(kind).suffix
    train = Split.of_files(
        class_folders(write_shapes("in", 2, suffix=suffix, write=DEEP[kind])), ""
    )
    found = read(f"in/wedge/00{suffix}", value_range=value_range(train))
    assert np.corrcoef(found.ravel(), draw("wedge").ravel())[0, 1] > 0.995
    assert 0.95 < found.std() / draw("wedge").std() < 1.3


def test_a_hot_pixel_or_a_missing_value_doesnt_set_the_range():
    pixels = wide(draw("disc")).astype(np.float32)
    pixels[0, :2] = 65535, np.nan
    save(pixels, "in/a/0.tif")
    assert value_range(Split.of_files(class_folders(Path("in")), "")) == (0, 4095)


def test_a_model_keeps_its_range_and_sees_what_it_would_in_8_bits():
    write_shapes("plain", 2, SHAPES[:2])
    write_shapes("deep", 2, SHAPES[:2], write=DEEP["12 in 16.png"])
    fit("deep", **TINY).model.save("model")
    loaded = Model.load("model")
    assert loaded.architecture.preprocess.value_range == (0, 4095)
    assert loaded.embed("deep") == pytest.approx(loaded.embed("plain"), abs=0.01)
    given = fit("deep", value_range=(0, 9000), **TINY).model
    assert given.architecture.preprocess.value_range == (0, 9000)


def test_a_run_takes_its_range_from_the_training_images(tiny_recipe):
    write_shapes("deep", 10, write=DEEP["12 in 16.png"])
    untrained = "stages={pretrain: {steps: 0}, meta: {steps: 0}}"
    plan = check(tiny_recipe, ["dataset.root=deep", untrained, "evaluate.ways=2"])
    assert plan.recipe.preprocess.value_range == (0, 4095)
    assert read("deep/disc/00.png", value_range=None).max() <= 16


@pytest.mark.parametrize("rule", [None, "full"])
def test_16_bit_transparency_goes_on_the_background(rule):
    save(np.where(draw("disc") > 120, 30000, 0).astype(np.uint16), "a.png", transparency=0)
    assert read("a.png", value_range=rule)[[0, 32], [0, 32]].tolist() == [255, 117]


def test_many_bands_are_not_called_damage():
    bands = np.dstack([wide(draw("disc"))] * 5)
    tifffile.imwrite("a.tif", bands, photometric="minisblack", planarconfig="contig")
    with pytest.raises(UserError, match="it has 5 bands"):
        read("a.tif")


TURN = (274, 3, 1, b"\6\0\0\0")


@pytest.mark.parametrize(
    ("name", "tags", "turns"),
    [
        ("text_resolution.jpg", exif(TURN, (282, 2, 3, b"72\0\0")), 1),
        ("wide_unit.jpg", exif(TURN, (296, 4, 1, b"\0\0\2\0")), 1),
        ("no_header.png", b"not a header", 0),
        ("no_header.webp", b"not a header", 0),
        *((f"turned.{suffix}", exif(TURN), 1) for suffix in ("png", "webp", "tif")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sound_pixels_are_upright_whatever_their_tags(name, tags, turns):
    save(
        np.rot90(draw("wedge"), turns), name, exif=tags, quality=95
    ) if "tif" not in name else save(np.rot90(draw("wedge")), name, tiffinfo={274: 6})
    assert np.abs(read(name) - draw("wedge")).mean() < 4


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(progressive):
    Image.fromarray(draw("disc")).resize((640, 640)).convert("RGB").save(
        file := io.BytesIO(), "JPEG", progressive=progressive
    )
    whole = file.getvalue()
    assert np.array_equal(decode(whole[:-2], WHOLE, ""), decode(whole, WHOLE, ""))
    with pytest.raises(UserError, match="truncated"):
        decode(whole[:-2000], WHOLE, "")


def test_white_icons_show_unless_white_is_put_behind_them(fsl):
    def icon(pixels, path):
        save(np.dstack([np.full((64, 64, 3), 255), 255 * (pixels > 120)]).astype(np.uint8), path)

    write_shapes("in", 3, SHAPES[:2], write=icon)
    assert np.ptp(read(f"in/{SHAPES[0]}/00.png")) == 255
    white = fsl("fit", "in", "--out", "a", "--background", "white", *FLAGS)
    assert white.code == 2 and "decode to the same blank picture" in white.err


@pytest.mark.warns("are oblong")
def test_wide_images_are_warned_of_if_cropped_and_can_be_padded(fsl):
    write_shapes(
        "in", 2, write=lambda p, f: save(np.hstack([p, np.full((64, 192), 50, np.uint8)]), f)
    )
    assert "--square pad" in fsl("fit", "in", "--out", "a", "--square", "crop", *FLAGS).err
    padded = read("in/disc/00.png", square="pad", background="black")
    assert padded[:24].max() == 0 and padded[32, 8] > 150 and padded[32, 60] == 50


@pytest.mark.warns("that can't be read", "only the first page")
def test_pages_and_files_that_arent_read_are_counted(capsys, monkeypatch):
    write_shapes("in", 2)
    write_shapes("in", 1, suffix=".jp2", start=2)
    write_shapes("in", 1, suffix=".dcm", write=dicom, start=3)
    dicom(draw("disc", 4), "in/disc/IM0001")
    Path("in/disc/raw.nef").touch()
    save(
        draw("disc", 5),
        "in/disc/stack.tif",
        save_all=True,
        append_images=[Image.new("L", (64, 64))] * 2,
    )
    files = read_photos("in")["all"].source.paths
    said = capsys.readouterr().err
    assert "1 file that can't be read (1 .nef)" in said and "stack.tif, which has 3" in said
    assert len([read(path) for path in files]) == 4 * len(SHAPES) + 2
    monkeypatch.setattr(formats, "_reads_dicom", lambda: False)
    class_folders(Path("in"))
    without = capsys.readouterr().err
    assert "6 .dcm, 1 DICOM" in without and "`dicom` extra" in without


def test_a_network_drives_thumbnails_are_not_listed():
    expected = class_folders(write_shapes("in", 2))
    for folder in ("in/@eaDir", "in/#recycle", "in/disc/@eaDir/00.png", "in/ring/.@__thumb"):
        save(draw("cross"), f"{folder}/thumbnail.jpg")
    assert class_folders(Path("in")) == expected


def test_loops_of_links_cost_nothing():
    write_shapes("in", 1, SHAPES[:2])
    links = {
        "in/me": "me",
        "in/up": ".",
        "in/cross/me.png": "me.png",
        "in/cross/a": "b",
        "in/cross/b": "a",
    }
    links |= {"in/disc/other": "../../other", "other/back": "../in/disc"}
    Path("other").mkdir()
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert {name: len(files) for name, files in class_folders(Path("in")).items()} == {
        "cross": 1,
        "disc": 1,
    }


@pytest.mark.parametrize("dataset", ["cifar_fs", "mini_imagenet"])
def test_one_channel_gets_a_grey_mean(dataset):
    recipe = {"dataset": dataset, "backbone": "conv4", "method": "protonet"}
    preprocess = load_recipe(recipe, ["preprocess.channels=1"]).preprocess
    assert preprocess.mean == pytest.approx([0.46], abs=0.03) and len(preprocess.std) == 1
