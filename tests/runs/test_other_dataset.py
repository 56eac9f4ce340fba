import shutil
from pathlib import Path

import pytest

from fsl_core import evaluate
from fsl_core.migrations import upgrade
from support import write_classes

OTHER = "evaluate.dataset={name: image_folder, root: other}"


@pytest.mark.warns("Left out of the", "share 1 class", "no validation images", "exact duplicates")
def test_what_another_data_set_shares_with_training_is_not_scored(tiny_run, photos):
    write_classes(Path("other/train"), {"a": 6, "b": 6})
    write_classes(Path("other/test"), {"c": 6, "d": 6, "e": 6, "class00": 6})
    shutil.copy(photos / "train/class01/000.png", "other/test/c/copy.png")
    found = evaluate(tiny_run.folder, [OTHER]).tested
    assert found["test"].classes == ("c", "d", "e") and found["test"].counts.tolist() == [6, 6, 6]
    assert found["seen_test"].fingerprint == tiny_run.data["seen_test"].fingerprint
    Path("other/test/c/copy.png").unlink()
    kept = evaluate(tiny_run.folder, [OTHER, "evaluate.keep_shared=true"]).tested
    assert "class00" in kept["test"].classes


def test_a_stored_run_keeps_what_it_was_tested_on(tiny_run):
    stored = tiny_run.recipe.plain() | {"stages": {}}
    stored["evaluate"] = {"dataset": {"name": "mini_imagenet"}}
    assert upgrade("recipe", stored, Path("recipe.yaml"))["evaluate"]["keep_shared"] is True
