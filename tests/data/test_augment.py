import pytest
import torch
from torch.nn import functional as F

from fsl_core import Preprocess
from fsl_core.data.augment import Augment
from support import choose


@pytest.fixture
def images():
    torch.manual_seed(0)
    return torch.rand(1, 3, 8, 8).expand(200, -1, -1, -1)


def which(outputs, candidates):
    """For each output, the candidate that it equals."""
    errors = (outputs[:, None] - torch.stack(candidates)).abs().flatten(2).amax(2)
    assert errors.amin(1).max() < 1e-5
    return set(errors.argmin(1).tolist())


def test_no_distortion_changes_nothing(images):
    torch.testing.assert_close(Augment().apply(images, 8), images)


def test_flip(images):
    assert which(Augment(flip=True).apply(images, 8), [images[0], images[0].flip(-1)]) == {0, 1}


def test_pad_and_crop_moves_by_whole_pixels(images):
    padded = F.pad(images[0], [1] * 4)
    crops = [padded[:, y : y + 8, x : x + 8] for y in range(3) for x in range(3)]
    assert which(Augment(pad=1).apply(images, 8), crops) == set(range(9))


@pytest.mark.parametrize("option", ["min_area", "rotate", "shear", "zoom", "shift", "jitter"])
def test_each_image_gets_its_own_distortion(images, option):
    outputs = Augment(**{option: 0.5}).apply(images, 6)
    assert outputs.shape == (200, 3, 6, 6)
    assert 0 <= outputs.min() <= outputs.max() <= 1
    assert len(outputs.flatten(1).unique(dim=0)) > 190


def test_preprocess_crops_the_centre_and_normalises():
    pixels = torch.zeros(1, 16, 16, 3, dtype=torch.uint8)
    pixels[:, 4:12, 4:12, 0] = 255
    images = Preprocess(size=8, crop=0.5, mean=0.5, std=[0.25, 0.5, 1]).apply(pixels)
    assert images.shape == (1, 3, 8, 8)
    assert [channel.unique().tolist() for channel in images[0]] == [[2], [-1], [-0.5]]


def test_cutout_can_fill_with_black():
    cutout = choose("augmentation", "cutout", side=0.5, fill="black").build()
    images = cutout.apply(torch.ones(20, 3, 32, 32))
    assert images.unique().tolist() == [0, 1] and (images == 0).sum((2, 3)).max() == 16 * 16


def test_auto_augment_draws_for_each_group_and_repeats_with_the_seed():
    images = torch.rand(1, 3, 16, 16).expand(40, -1, -1, -1)
    augmentation, tries = choose("augmentation", "auto_augment", group=4).build(), []
    for _ in range(2):
        torch.manual_seed(0)
        tries.append(augmentation.apply(images))
    assert tries[0].equal(tries[1]) and 0 <= tries[0].min() <= tries[0].max() <= 1
    groups = tries[0].view(10, 4, -1)
    assert groups.equal(groups[:, :1].expand_as(groups)) and len(groups[:, 0].unique(dim=0)) > 5
