import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import Preprocess, Split, UserError, evaluate, run
from fsl_core.data.io.decode import decode
from fsl_core.data.io.folders import class_folders, image_files
from fsl_core.data.quality.survey import with_room_for_crops

SMALL = Preprocess(size=8)
RED = Image.new("RGB", (20, 30), (255, 0, 0))


def read(image, name, preprocess=SMALL, **options):
    image.save(name, **options)
    return decode(Path(name), preprocess, name)


def refusal(name):
    with pytest.raises(UserError, match=name) as caught:
        decode(Path(name), SMALL, name)
    return str(caught.value)


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        *((RED, f"a.{suffix}", (255, 0, 0)) for suffix in ("JPG", "jpeg", "webp", "tif", "bmp")),
        (RED.convert("P"), "palette.png", (255, 0, 0)),
        (RED.convert("CMYK"), "cmyk.jpg", (255, 0, 0)),
        (Image.new("L", (9, 9), 100), "grey.png", (100, 100, 100)),
        (Image.new("1", (9, 9), 1), "bits.png", (255, 255, 255)),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "clear.png", (255, 255, 255)),
        (Image.new("RGBA", (9, 9), (255, 0, 0, 128)), "half.png", (255, 127, 127)),
        (Image.new("I;16", (9, 9), 100 * 257), "deep.png", (100, 100, 100)),
        (Image.new("I;16", (9, 9), 100 * 257), "deep.tif", (100, 100, 100)),
        (Image.new("F", (9, 9), 0.4), "float.tif", (102, 102, 102)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_image_keeps_its_colour(image, name, colour):
    pixels = read(image, name)
    assert pixels.shape == (8, 8, 3) and np.abs(pixels - np.array(colour)).max() <= 3


def test_a_phone_photo_comes_out_upright():
    sideways, exif = Image.new("L", (32, 32)), Image.Exif()
    sideways.paste(255, (0, 0, 16, 32))
    exif[0x0112] = 6  # the stored left edge is the top
    pixels = read(sideways, "phone.jpg", exif=exif)
    assert pixels[:3].min() > 240 and pixels[5:].max() < 15


def test_heic_is_read():
    pytest.importorskip("pillow_heif").register_heif_opener()
    assert np.abs(read(RED, "phone.heic") - np.array([255, 0, 0])).max() <= 6


def test_heic_without_its_reader_names_the_extra(monkeypatch):
    monkeypatch.setattr("fsl_core.data.io.opening._list_formats", lambda: [])
    Path("phone.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    assert "`heic` extra" in refusal("phone.heic")


def test_an_oblong_is_cropped_or_stretched():
    wide = Image.new("L", (48, 16), 0)
    wide.paste(255, (12, 0, 36, 16))
    assert read(wide, "a.png").min() > 250
    assert read(wide, "a.png", Preprocess(size=8, square="stretch")).min() == 0


def test_a_bad_file_is_named_with_its_cause():
    Image.effect_noise((64, 64), 50).save("whole.jpg")
    Path("cut.jpg").write_bytes(Path("whole.jpg").read_bytes()[:900])
    Path("empty.jpg").touch()
    Path("page.jpg").write_text("<!DOCTYPE html><html>403</html>")
    assert "truncated" in refusal("cut.jpg")
    assert "is empty" in refusal("empty.jpg")
    assert "web page" in refusal("page.jpg")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("side", "too_large"), [(14_200, False), (16_000, True), (99_000, True)])
def test_the_pixel_limit_is_applied_to_the_header(side, too_large):
    RED.save("huge.png")
    png = bytearray(Path("huge.png").read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("huge.png").write_bytes(png)
    assert ("over 250 million pixels" in refusal("huge.png")) == too_large


def test_clutter_among_images_is_ignored():
    kept = ["cat/1.JPG", "cat/more/2.webp"]
    clutter = ["cat/._1.jpg", "cat/.DS_Store", "cat/Thumbs.db", "cat/notes.txt"]
    for name in [*kept, *clutter, "__MACOSX/cat/1.jpg", ".ipynb_checkpoints/1.png"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("cat/more/loop").symlink_to(Path("cat").resolve())
    assert class_folders(Path()) == {"cat": [Path(name) for name in kept]}


@pytest.mark.parametrize(
    ("source", "min_area", "given", "side"),
    [
        (500, 0.08, None, 168),
        (500, 0.49, None, 120),
        (100, 0.08, None, 100),
        (84, 0.08, None, 84),
        (500, 1, None, 84),
        (500, 0.08, 90, 90),
    ],
)
def test_large_sources_are_stored_with_room_for_crops(source, min_area, given, side):
    Image.new("RGB", (2 * source, source)).save("a.jpg")
    train = Split.of_files({"a": image_files(Path())}, "here")
    assert with_room_for_crops(Preprocess(stored_size=given), min_area, train).side == side


def test_a_run_with_random_crops_stores_large_sources_larger(tiny_recipe):
    cropped = run(tiny_recipe, ["preprocess.size=8", "stages.pretrain.augment.min_area=0.25"])
    assert cropped.data["train"].stores[0].pixels.shape[1:] == (16, 16, 3)
    assert evaluate(cropped.folder).results.metrics == cropped.results.metrics
