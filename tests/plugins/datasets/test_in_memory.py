from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from fsl_core import UserError, load_recipe
from fsl_core.data.decoded import Data
from fsl_core.runtime import Runtime
from shapes import SHAPES, draw


def examples(numbers=range(6), shapes=SHAPES, label=str):
    pairs = [(draw(shape, number), label(shape)) for shape in shapes for number in numbers]
    return [image for image, _ in pairs], [name for _, name in pairs]


def recipe_for(data, **options):
    dataset = {"name": data, **options}
    return load_recipe({"dataset": dataset, "backbone": "conv4", "method": "protonet"})


def splits_of(data, **options):
    return recipe_for(data, **options).dataset.build().splits()


def decoded(data):
    recipe = recipe_for(data)
    source = recipe.dataset.build().unchecked()["all"].source
    return np.concatenate(list(source.decoded(recipe.preprocess)))[..., 0]


class Rows(torch.utils.data.Dataset):
    def __init__(self, rows, **attributes):
        self.rows = rows
        vars(self).update(attributes)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, row):
        return self.rows[row]


@pytest.mark.parametrize("scale", [np.uint16(257), np.uint16(16), np.float32(0.01)])
def test_deep_pil_images_keep_their_contrast(scale):
    images, labels = examples()
    found = decoded(([Image.fromarray(image * scale) for image in images], labels))
    plain = np.array(images, float)
    assert np.abs(found - 255 * (plain - plain.min()) / np.ptp(plain)).max() <= 0.51


@pytest.mark.parametrize("form", [Image.fromarray, lambda a: torch.tensor(a).permute(2, 0, 1)])
@pytest.mark.parametrize("ink", [0, 255])
def test_transparent_drawings_show(form, ink):
    images, labels = examples()
    shapes = np.array(images) > 120
    icons = [np.dstack([np.full((64, 64, 3), ink), 255 * s]).astype(np.uint8) for s in shapes]
    found = decoded(([form(icon) for icon in icons], labels))
    assert np.array_equal(found, np.where(shapes, ink, 255 - ink))


def test_rows_may_be_mappings_whose_features_name_the_classes():
    images, labels = examples(label=SHAPES.index)
    rows = [{"img": Image.fromarray(i), "label": n} for i, n in zip(images, labels, strict=True)]
    assert np.array_equal(decoded(Rows(rows)), images)
    named = Rows(rows, features={"label": SimpleNamespace(names=SHAPES)})
    split = recipe_for(named).dataset.build().unchecked()["all"]
    assert [split.classes[label] for label in split.labels] == examples()[1]
    rows[0]["label"] = -1
    with pytest.raises(UserError, match="no label"):
        recipe_for(named)
    with pytest.raises(UserError, match="has the keys photo, kind"):
        recipe_for(Rows([{"photo": images[0], "kind": 1}]))


@pytest.mark.parametrize("streams", [False, True])
def test_a_hugging_face_data_set_is_read(streams):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=[*SHAPES]))
    parts = datasets.DatasetDict()
    for number, part in enumerate(("train", "validation", "test")):
        images, labels = examples(shapes=SHAPES[2 * number :][:2])
        columns = {"image": [Image.fromarray(image) for image in images], "label": labels}
        whole = datasets.Dataset.from_dict(columns, features)
        parts[part] = whole.to_iterable_dataset() if streams else whole
    classes = [list(SHAPES[start:][:2]) for start in (0, 2, 4)]
    assert list(splits_of(parts).class_names().values()) == classes


@pytest.mark.parametrize("label", [str, SHAPES.index])
def test_splits_of_the_same_classes_are_split_by_class(label):
    data = {"train": examples(label=label), "test": examples(range(6, 9), label=label)}
    splits = splits_of(data)
    assert not set(splits.train.classes) & set(splits.test.classes)
    assert splits.test.counts.tolist() == [9, 9] and "split by class" in splits.caveats[0]
    assert len(splits_of(data, resplit=False).test.classes) == len(SHAPES)


def test_one_data_set_given_as_two_splits_counts_once():
    data = examples()
    assert splits_of({"train": data, "test": data}).test.counts.tolist() == [6, 6]


def test_splits_that_number_their_own_classes_are_not_merged():
    parts = {"train": SHAPES[:4], "test": SHAPES[4:]}
    data = {part: examples(shapes=names, label=names.index) for part, names in parts.items()}
    with pytest.raises(UserError, match="numbers its own classes"):
        splits_of(data)
    named = {p: Rows(list(zip(*data[p], strict=True)), classes=parts[p]) for p in parts}
    splits = splits_of(named)
    assert not splits.split_by_fsl and len(splits.train.classes) == 4


@pytest.mark.warns("Found copies")
def test_copies_of_training_images_are_not_held_out():
    recipe = recipe_for(examples([0, 1, 2, 3, 4, 5, 0, 1]))
    data = Data(recipe.dataset.build().splits(), recipe.preprocess, Runtime.choose("cpu"))
    assert not set(data["train"].hashes) & set(data["seen_test"].hashes)
