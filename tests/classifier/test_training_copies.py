import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fsl_core import Model, UserError, assess, fit
from fsl_core.reporting.assessment import summary, write_assessment

TINY = {"backbone": "conv4", "size": 32}


def texture(seed):
    coarse = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((96, 96), Image.BICUBIC)


def textures(start, count):
    return {c: [texture((ord(c), start + n)) for n in range(count)] for c in "ab"}


def encoded_again(image):
    image.resize((60, 60)).save(file := io.BytesIO(), "JPEG", quality=70)
    return file.getvalue()


TRAIN, FRESH = textures(0, 5), textures(100, 4)
COPIES = {c: [TRAIN[c][0], encoded_again(TRAIN[c][1])] for c in "ab"}
MIXED = {c: COPIES[c] + FRESH[c] for c in "ab"}


@pytest.fixture(scope="module")
def model():
    return fit(TRAIN, **TINY).model


def test_copies_change_no_figure(model):
    found, clean = assess(model, MIXED), assess(model, FRESH)
    assert (found.images, found.copies, clean.copies, found.caveat) == (8, 4, 0, "")
    assert found.accuracy == clean.accuracy and found.classes == clean.classes
    assert "Left out: 4 photos" in summary(found)[-1]


def test_a_saved_model_finds_resized_copies(model):
    model.save("saved")
    assert assess(Model.load("saved"), MIXED).copies == 4


def test_the_page_shows_the_photos_that_were_mistaken(model, tmp_path):
    found = assess(model, MIXED)
    page = write_assessment(found, model.architecture.preprocess, tmp_path / "page").read_text()
    wrong = [
        f"{c}[{n}]"
        for c in "ab"
        for n, answer in enumerate(model.predict(FRESH[c]), 2)
        if answer.label != c
    ]
    assert wrong and page.count("<img") == len(wrong)
    assert all(f'alt="{name}"' in page for name in wrong)
    assert "a[" not in (tmp_path / "page/test.json").read_text()


def test_copies_of_added_photos_are_found_too(model):
    shots = [texture(1), texture(2)]
    found = assess(model.add_classes({"c": shots}), {"c": [encoded_again(shots[0]), texture(3)]})
    assert (found.images, found.copies) == (1, 1)


@pytest.mark.warns("near duplicates: 4 images")
def test_validation_leaves_out_the_same_photos(model):
    found = fit(TRAIN, val=MIXED, **TINY)
    assert found.basis == "8 validation photos"
    assert found.accuracy == pytest.approx(assess(model, MIXED).accuracy)


@pytest.mark.warns("near duplicates: 4 images")
def test_copies_alone_are_refused(model):
    for photos in (COPIES, COPIES | {"stranger": [texture(1)]}):
        with pytest.raises(UserError, match="is a copy of a training photo"):
            assess(model, photos)
    with pytest.raises(UserError, match="is a copy of a training photo"):
        fit(TRAIN, val=COPIES, **TINY)


@pytest.mark.warns("flatter the figures")
def test_a_model_says_which_copies_it_cannot_tell(model):
    found = assess(model.without_gallery(), MIXED)
    assert (found.images, found.copies) == (12, None) and "no gallery" in found.caveat
    found = assess(
        replace(model, examples=replace(model.gallery, signatures=model.gallery.signatures[:, :0])),
        MIXED,
    )
    assert (found.images, found.copies) == (10, 2) and "not resized" in found.caveat
    assert "6 training photos" in assess(fit(TRAIN, gallery=4, **TINY).model, FRESH).caveat


@pytest.mark.warns("near duplicates: 10 images")
def test_photos_from_a_fixed_camera_are_no_copies():
    random, scene = np.random.default_rng(0), np.array(texture(0), float)

    def shoot(count):
        tints = {"a": (0.8, 0.5, 0.5), "b": (0.5, 0.8, 0.5)}
        noise = random.uniform(0, 40, (2, count, *scene.shape))
        return {c: np.uint8(scene * tints[c] + n) for c, n in zip(tints, noise, strict=True)}

    assert assess(fit(shoot(6), **TINY).model, shoot(6)).copies == 0
