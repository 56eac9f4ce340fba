"""Another data set's unseen classes, without what the training data has."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fsl_core import Preprocess, Split, Splits, UserError
from fsl_core.data import ImageList, drop_copies
from fsl_core.data.decoded import Data
from fsl_core.data.quality.cross_dataset import with_unseen_of
from fsl_core.runtime import Runtime

PICTURES = np.random.default_rng(0).integers(256, size=(40, 16, 16, 3), dtype=np.uint8)


def split(**classes):
    """By class, the number of each picture. A negative one is a near copy."""
    numbers = [number for each in classes.values() for number in each]
    images = [(PICTURES[abs(n)] ^ (n < 0)).repeat(2, 0).repeat(2, 1) for n in numbers]
    labels = [name for name, each in classes.items() for _ in each]
    return Split.of(ImageList(images, [str(n) for n in numbers]), labels, "here")


def owned(splits, is_own):
    return replace(splits, screen=drop_copies if is_own else None)


OWN = Splits(split(cat=[1, 2, 3], sea_lion=[4, 5, 6]), None, split(x=[7], y=[8]))


def crossed(test, val=None, own=OWN, is_own=False, keep=False, same_origin=False, shots=None):
    other = owned(Splits(split(z=[39]), val, test, test_shots=shots), is_own)
    splits = with_unseen_of(own, other, keep, same_origin)
    return Data(splits, Preprocess(size=32), Runtime(torch.device("cpu"))).splits


def numbers(split):
    return [int(split.source.name(row)) for row in split.rows]


def test_training_classes_are_left_out_however_they_are_spelt():
    test, val = split(Cat=[10], ant=[11], bee=[12]), split(**{"sea lion": [13], "elk": [14]})
    found = crossed(test, val, shots=split(Cat=[15], ant=[16], bee=[17]))
    assert found.test.classes == found.test_shots.classes == ("ant", "bee") and found.val is None
    assert '1 class of 3, such as "Cat"' in found.caveats[-1]
    assert crossed(test, val, keep=True).class_names()["test"] == ["Cat", "ant", "bee"]
    with pytest.raises(UserError, match="too few unseen classes"):
        crossed(split(cat=[10], ant=[11]))


def test_numbers_name_no_class_but_its_images_do():
    own = replace(OWN, train=split(**{"0": [1, 2, 3], "1": [4, 5, 6]}))
    test = split(**{"0": [10], "1": [11], "2": [4, 5, 12]})
    assert crossed(test, own=own).test.classes == ("0", "1")
    with pytest.raises(UserError, match="only numbers its classes"):
        crossed(test, own=own, same_origin=True)


@pytest.mark.parametrize(
    ("is_own", "is_other_own", "expected"),
    [
        (False, False, [1, 10, 10, -4, 11]),
        (True, False, [10, 10, 11]),
        (False, True, [10, 11]),
    ],
)
def test_copies_are_left_out_if_either_side_is_a_users_own(is_own, is_other_own, expected):
    test = split(ant=[1, 10, 10], bee=[-4, 11])
    found = crossed(test, own=owned(OWN, is_own), is_own=is_other_own)
    assert numbers(found.test) == expected and numbers(found.train) == numbers(OWN.train)
