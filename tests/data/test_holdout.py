from pathlib import Path

import pytest

from fsl_core import Dataset, Split, Splits, UserError


def listed(counts):
    files = {name: [Path(f"{name}{i:03d}") for i in range(n)] for name, n in counts.items()}
    return Split.of_files(files, "the list")


def splits(counts, extra=None, **options):
    class Listed(Dataset):
        def read(self):
            return Splits(listed(counts), None, listed({"z": 9}), **(extra or {}))

    return Listed(Dataset.Options(**options)).splits()


def names(split):
    return [split.source.name(row) for row in split.rows]


def test_the_last_images_are_held_out_validation_before_test():
    found = splits({"a": 5, "b": 4}, holdout=(1, 2))
    assert names(found.train) == ["a000", "a001", "b000"]
    assert names(found.seen_val) == ["a002", "b001"]
    assert names(found.seen_test) == ["a003", "a004", "b002", "b003"]
    assert "1 + 2 images" in found.seen_source


def test_the_default_is_a_tenth_and_at_least_one():
    found = splits({"a": 3, "b": 205})
    assert found.train.counts.tolist() == [1, 165]
    assert found.seen_val.counts.tolist() == found.seen_test.counts.tolist() == [1, 20]


def test_nothing_is_held_out_for_a_purpose_that_has_extra_images():
    extra = {"seen_test": listed({"a": 7}), "seen_source": "extra"}
    found = splits({"a": 5}, extra, holdout=(1, 2))
    assert (len(found.train), names(found.seen_val), len(found.seen_test)) == (4, ["a004"], 7)
    assert found.seen_source == "extra"


def test_no_holdout_and_a_limit():
    found = splits({"a": 5, "b": 1}, holdout=(0, 0), limit=3)
    assert list(found.named()) == ["train", "test"]
    assert (found.train.counts.tolist(), len(found.test)) == ([3, 1], 3)


@pytest.mark.parametrize(("count", "advice"), [(0, "add some"), (3, "lower dataset.holdout")])
def test_a_small_class_is_named(count, advice):
    with pytest.raises(UserError, match=f'class "b" in the list has {count} images; .*{advice}'):
        splits({"a": 5, "b": count}, holdout=(1, 2))
