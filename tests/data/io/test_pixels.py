"""What the decoder makes of transparency, metadata, colour profiles, scans and arrays."""

import io
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fsl_core import Preprocess, UserError
from fsl_core.data.io.decode import decode
from fsl_core.data.io.dicom import is_dicom
from fsl_core.data.io.pixels import dimensions
from profiles import swapped_profile
from shapes import draw, save

WHOLE = Preprocess(size=64, value_range="full")
WEDGE = draw("wedge")
SHAPE = WEDGE > 120
ALPHA = SHAPE * np.uint8(255)


def read(raw, **changes):
    raw = Path(raw) if isinstance(raw, str) else raw
    return decode(raw, WHOLE.changed(**changes), "it").astype(int)


def ink(shade, channels=3):
    return np.dstack([np.full((64, 64, channels), shade, np.uint8), ALPHA])


def palette(shade, path):
    image = Image.fromarray(SHAPE.astype(np.uint8))
    image.putpalette([shade] * 6)
    image.save(path, transparency=0)


DRAWINGS = {
    "rgba.png": lambda shade, f: save(ink(shade), f),
    "la.png": lambda shade, f: save(ink(shade, 1), f),
    "palette.png": palette,
    "palette.gif": palette,
    "rgba.tif": lambda shade, f: save(ink(shade), f),
    "rgba16.png": lambda shade, f: f.write_bytes(
        imagecodecs.png_encode(ink(shade).astype(np.uint16) * 257)
    ),
    "keyed16.png": lambda shade, f: save(
        np.where(SHAPE, 257 * shade, 7).astype(np.uint16), f, transparency=7
    ),
}


@pytest.mark.parametrize("kind", DRAWINGS)
def test_a_drawing_shows_whatever_its_ink(kind):
    for shade, ground in {255: 0, 210: 0, 128: 255, 0: 255}.items():
        DRAWINGS[kind](shade, Path(kind))
        for channels in (1, 3):
            found = read(kind, channels=channels)[..., 0]
            assert np.array_equal(found, np.where(SHAPE, shade, ground))


def test_white_ink_shows_if_it_is_faint_or_has_dark_edges():
    assert read(ink(255) // np.array([1, 1, 1, 2], np.uint8))[SHAPE].mean() == 127
    soft = np.asarray(Image.fromarray(ALPHA).resize((16, 16)).resize((64, 64)))
    assert read(np.dstack([soft] * 4))[[0, 36], [0, 32], 0].tolist() == [0, 255]


@pytest.mark.parametrize(("darkest", "lightest"), [(0, 90), (90, 200), (170, 255), (215, 255)])
def test_a_cut_out_photo_stays_on_white_however_pale(darkest, lightest):
    photo = np.random.default_rng(0).integers(darkest, lightest, (64, 64, 3), np.uint8)
    assert (read(np.dstack([photo, ALPHA]))[~SHAPE] == 255).all()


def test_padding_has_the_colour_behind_the_drawing():
    assert read(ink(255)[:40], square="pad")[0].max() == 0
    assert read(np.full((40, 64, 4), 255, np.uint8), square="pad").min() == 255


@pytest.mark.parametrize("is_last", [False, True])
def test_a_png_with_megabytes_of_xmp_is_read_upright(is_last):
    text = PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<li/>" * 500_000 + 'tiff:Orientation="6"', zip=True)
    Image.fromarray(np.rot90(WEDGE)).save(file := io.BytesIO(), "PNG", pnginfo=text)
    png = file.getvalue()
    if is_last:
        start, end = png.index(b"iTXt") - 4, png.index(b"IDAT") - 4
        png = png[:start] + png[end:-12] + png[start:end] + png[-12:]
    assert np.array_equal(read(png)[..., 0], WEDGE) and dimensions(png) == (64, 64)


def test_pillows_limits_are_left_to_the_program():
    script = """
import io, warnings
from PIL import Image, PngImagePlugin
def limits():
    bombs = [each for each in warnings.filters if each[2] is Image.DecompressionBombWarning]
    return Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK, bombs
before = limits()
import fsl_core.data.io.pixels
assert limits() == before and "HEIF" not in Image.ID
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("limit", [1000, 3000])
def test_a_photo_beyond_pillows_limit_is_read(monkeypatch, suffix, limit):
    save(WEDGE, f"a.{suffix}", **({"compression": "tiff_lzw"} if suffix == "tif" else {}))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    assert np.abs(read(f"a.{suffix}")[..., 0] - WEDGE).mean() < 8


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "alpha.png", "deep.tif"])
def test_a_colour_profile_is_applied(name):
    colour = np.full((64, 64, 3), (200, 60, 40), np.uint8)
    if name == "deep.tif":
        tifffile.imwrite(name, colour.astype(np.uint16) * 257, iccprofile=swapped_profile())
    else:
        pixels = np.dstack([colour, ALPHA]) if name == "alpha.png" else colour
        save(pixels, name, icc_profile=swapped_profile())
    assert read(name, to_srgb=True)[36, 32] == pytest.approx([40, 60, 200], abs=2)
    assert read(name, to_srgb=False)[36, 32] == pytest.approx([200, 60, 40], abs=2)
    assert name != "alpha.png" or read(name, to_srgb=True)[0, 0].min() == 255


def test_a_damaged_profile_is_ignored():
    save(np.dstack([WEDGE] * 3), "a.png", icc_profile=b"no profile")
    assert np.array_equal(read("a.png", to_srgb=True)[..., 0], WEDGE)


@pytest.mark.parametrize(("channels", "bits"), [(1, 12), (3, 12), (3, 16)])
def test_jpeg_2000_has_its_stored_values(channels, bits):
    values = np.dstack([WEDGE.astype(np.uint16) * 16] * channels).squeeze()
    file = imagecodecs.jpeg2k_encode(values, level=0, bitspersample=bits, codecformat="jp2")
    assert np.abs(read(file, value_range=(0, 4095))[..., 0] - WEDGE).max() <= 1
    if channels == 1:
        assert np.abs(read(file, jpeg2000="scaled")[..., 0] - WEDGE).max() <= 1


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_an_infrared_band_is_not_opacity(scale):
    bands = np.dstack([WEDGE, WEDGE // 2, WEDGE, draw("disc")])
    tifffile.imwrite("a.tif", bands * scale, photometric="rgb")
    assert np.array_equal(read("a.tif"), bands[..., :3])
    assert read("a.tif", tiff_alpha="always").mean() > bands[..., :3].mean() + 50


def test_a_tiff_codec_that_pillow_lacks_is_read():
    colour = np.dstack([WEDGE, WEDGE // 2, WEDGE])
    tifffile.imwrite("a.tif", colour, compression="webp", compressionargs={"lossless": True})
    assert np.array_equal(read("a.tif", value_range=(0, 4095)), colour)


UNIT = WEDGE / WEDGE.max()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (1.1 * UNIT - 0.05, 255 * (1.1 * UNIT - 0.05).clip(0, 1)),
        (WEDGE.astype(np.float32), WEDGE),
        (WEDGE // 20 * 1.0, WEDGE // 20),
        (WEDGE.astype(np.int16), WEDGE),
        (WEDGE.astype(np.int64), WEDGE),
        (WEDGE.astype(np.uint16) * 257, WEDGE),
        (SHAPE, ALPHA),
    ],
    ids=["overshoot", "to 255", "dark", "int16", "int64", "uint16", "bool"],
)
def test_an_array_is_read_on_its_own_scale(values, expected):
    assert np.abs(read(values)[..., 0] - expected).max() <= 0.5


@pytest.mark.parametrize("rule", [None, "full", (0, 1)])
@pytest.mark.parametrize("values", [2 * UNIT - 1, (UNIT - 0.45) / 0.225, WEDGE - 128.0])
def test_normalised_values_are_refused(values, rule):
    with pytest.raises(UserError, match="If they are normalised"):
        read(values, value_range=rule)


def test_twelve_bits_that_would_be_black_are_refused():
    with pytest.raises(UserError, match="of 65535, so it would be black"):
        read(WEDGE.astype(np.uint16) * 16)


@pytest.fixture
def scans():
    """The samples that come with pydicom."""
    return Path(pytest.importorskip("pydicom").__file__).parent / "data" / "test_files"


def test_a_scan_with_a_tiff_preamble_is_read_in_its_own_units(scans):
    from pydicom import dcmread

    units = dcmread(scans / "CT_small.dcm").pixel_array - 1024
    found = read(scans / "CT_small.dcm", size=128, value_range=(-1000, 1550))[..., 0]
    assert np.abs(found - (units + 1000) / 10).max() <= 0.51
    assert dimensions(scans / "examples_rgb_color.dcm") == (320, 240)


@pytest.mark.parametrize(
    ("compressed", "plain", "tolerance"),
    [
        ("MR_small_jpeg_ls_lossless", "MR_small", 0),
        ("SC_rgb_jpeg_gdcm", "SC_rgb_rle", 0),
        ("SC_rgb_jls_lossy_line", "SC_rgb_rle", 2),
        ("SC_rgb_jls_lossy_sample", "SC_rgb_rle", 2),
        ("JPGExtended", "JPEG2000", 2),
    ],
)
def test_a_compressed_scan_equals_its_plain_form(scans, compressed, plain, tolerance):
    first, second = (read(scans / f"{n}.dcm", value_range=(0, 1000)) for n in (compressed, plain))
    assert np.ptp(first) > 20 and np.abs(first - second).mean() <= tolerance


@pytest.mark.parametrize("name", ["MR_small", "MR_small_implicit"])
def test_a_scan_may_lack_its_preamble_and_header(scans, name):
    whole = (scans / f"{name}.dcm").read_bytes()
    header = 144 + int.from_bytes(whole[140:144], "little")
    for content in (whole[132:], whole[header:]):
        assert is_dicom(content[:1024])
        assert np.array_equal(*(read(each, value_range=(0, 2000)) for each in (content, whole)))


def test_a_report_is_not_called_damaged(scans):
    for name in ("reportsi.dcm", "rtplan.dcm", "rtstruct.dcm", "dicomdirtests/DICOMDIR"):
        with pytest.raises(UserError, match="no image, such as a report"):
            read(scans / name)
