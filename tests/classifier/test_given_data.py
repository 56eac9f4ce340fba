import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import Subset, TensorDataset
from torchvision.datasets import ImageFolder

from fsl_core import (
    ClassCounts,
    FewShotClassifier,
    Model,
    UserError,
    assess,
    build,
    export_mlflow,
    export_onnx,
    fit,
)
from fsl_core.model.parts import Architecture
from fsl_core.runtime import Runtime
from pretend_cuda import pretend_cuda
from shapes import SHAPES, TINY, draw, write_shapes

NAMES = sorted(SHAPES[:2])
IMAGES = [draw(shape, number) for shape in NAMES for number in range(3)]
NUMBERS = [0, 0, 0, 1, 1, 1]
LABELS = [NAMES[number] for number in NUMBERS]


class Hub(list):
    """What a Hugging Face data set offers."""

    column_names = ("image", "label")
    features = {"image": None, "label": SimpleNamespace(names=NAMES)}


def rows(labels):
    return [{"image": image, "label": label} for image, label in zip(IMAGES, labels, strict=True)]


FORMS = {
    "pair": lambda: (IMAGES, np.array(LABELS)),
    "list of pairs": lambda: list(zip(IMAGES, LABELS, strict=True)),
    "dicts": lambda: rows(LABELS),
    "hub": lambda: Hub(rows(NUMBERS)),
    "splits": lambda: {"train": (IMAGES, LABELS)},
    "image folder": lambda: ImageFolder(write_shapes("in", 3, NAMES)),
    "subset": lambda: Subset(ImageFolder(write_shapes("in", 3, NAMES)), range(6)),
}


@pytest.fixture(scope="module")
def model():
    return fit({NAMES[0]: IMAGES[:3], NAMES[1]: IMAGES[3:]}, **TINY).model


@pytest.mark.parametrize("form", FORMS)
def test_a_data_set_fits_as_its_images_by_class_do(form, model):
    gallery = fit(FORMS[form](), **TINY).model.gallery
    assert gallery.labels == tuple(LABELS)
    assert gallery.hashes.equal(model.gallery.hashes)


def test_a_model_does_not_name_the_folder_of_its_backbone():
    config = {"model_type": "dinov2", "hidden_size": 8, "num_hidden_layers": 1, "patch_size": 8}
    config |= {
        "num_attention_heads": 1,
        "mlp_ratio": 1,
        "layerscale_value": 1,
        "layer_norm_eps": 1e-6,
    }
    backbone = {"name": str(Path("secret").absolute()), "pretrained": False, "config": config}
    architecture = Architecture(backbone=backbone, method="protonet", preprocess={"size": 16})
    model = Model(
        architecture, architecture.build(ClassCounts(1)).eval(), Runtime.choose("cpu"), ("a",)
    )
    model.save("model")
    assert "secret" not in Path("model/model.json").read_text()
    assert Model.load("model").embed(IMAGES) == pytest.approx(model.embed(IMAGES), abs=1e-5)


def test_numbered_classes_are_named_by_their_numbers():
    data = TensorDataset(torch.tensor(np.stack(IMAGES)), torch.tensor(NUMBERS))
    assert fit(data, **TINY).model.gallery.labels == tuple("000111")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (7, "are a int"),
        (IMAGES, "with no label"),
        ((IMAGES, LABELS[1:]), "6 images for 5 labels"),
        ([{"photo": IMAGES[0]}], "has the keys photo"),
        (rows([None] * 6), "item 0 is None"),
        (Hub(rows([-1] * 6)), "names no class"),
    ],
)
def test_other_data_is_refused(data, message, model):
    with pytest.raises(UserError, match=message):
        assess(model, data)


def test_fit_embeds_as_predict_does_on_any_hardware(monkeypatch, model):
    monkeypatch.setattr("fsl_core.runtime.cpu_has_bfloat16", lambda: True)
    features = fit((IMAGES, LABELS), **TINY).model.gallery.features
    expected = torch.from_numpy(model.embed(IMAGES))
    torch.testing.assert_close(features.sort(0).values, expected.sort(0).values)


@pytest.mark.warns("next to nothing to see in 4 images")
def test_photos_that_all_decode_to_one_blank_are_refused():
    def plain(*levels):
        return [np.full((16, 16, 3), level, np.uint8) for level in levels]

    with pytest.raises(UserError, match="4 of the 4 images"):
        fit({"a": plain(255, 255), "b": plain(255, 255)}, **TINY)
    assert fit({"a": plain(0, 9), "b": plain(240, 255)}, **TINY).model.classes == ("a", "b")


@pytest.mark.filterwarnings("ignore:.*Any type hint")  # MLflow's own, as it is imported
def test_one_class_with_no_familiarity_gives_no_answer():
    lone = build("protonet", "conv4", size=16).add_classes({"a": IMAGES}, replace=True)
    with pytest.raises(UserError, match="every image would get 100%"):
        list(lone.predict(IMAGES))
    for export in (export_onnx, export_mlflow):
        with pytest.raises(UserError, match="every image would get 100%"):
            export(lone, "exported")
    assert not Path("exported").exists()


@pytest.mark.warns("pt_map is transductive")
def test_a_transductive_model_answers_all_images_together(monkeypatch):
    model = build("pt_map", "conv4", size=16).add_classes((IMAGES, LABELS), replace=True)
    together = [each.probability for each in model.predict(IMAGES)]
    monkeypatch.setattr("fsl_core.runtime.Runtime.batch_size", lambda *_: 3)
    assert [each.probability for each in model.predict(IMAGES)] == pytest.approx(together, abs=1e-4)
    with pytest.raises(UserError, match="2 classes at once"):
        list(model.predict(IMAGES[0]))


def test_a_table_of_one_column_of_paths_is_that_column():
    frame = pd.DataFrame({"path": map(str, sorted(write_shapes("in", 3, NAMES).glob("*/*")))})
    fitted = FewShotClassifier(**TINY).fit(frame, LABELS)
    assert fitted.takes_images_
    assert np.array_equal(fitted.predict_proba(frame), fitted.predict_proba(frame["path"]))


def test_tokens_are_features_and_grey_images_are_not():
    tokens = np.random.default_rng(0).normal(size=(6, 5, 20))
    flat = tokens.reshape(6, -1)
    found, expected = (FewShotClassifier().fit(X, NUMBERS).predict_proba(X) for X in (tokens, flat))
    assert np.array_equal(found, expected)
    grey = np.stack(IMAGES).astype(float).reshape(6, *IMAGES[0].shape[:2], -1)[..., 0]
    assert FewShotClassifier(**TINY).fit(grey, NUMBERS).takes_images_


def test_features_on_a_machine_with_a_gpu():
    X = np.eye(2)[NUMBERS] + np.arange(6)[:, None] / 100
    with pretend_cuda():
        assert FewShotClassifier(device="cuda").fit(X, NUMBERS).score(X, NUMBERS) == 1
        fitted = FewShotClassifier().fit(X, NUMBERS)
        assert not fitted.model_.method.centre.is_cuda
    assert pickle.loads(pickle.dumps(fitted)).score(X, NUMBERS) == 1
