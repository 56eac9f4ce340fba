"""Other people's checkpoints, and damage to our own files."""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from fsl_core import Model, UserError
from fsl_core.model.published_weights import load_checkpoint

SAVED = Path(__file__).parents[1] / "stored/490db7b/classifier"
LAYER = {"0.weight": torch.zeros(8, 4)}


class Settings(dict):
    """As Lightning's and OmegaConf's: a class that the reader doesn't know."""


def network():
    return timm.create_model("test_resnet", num_classes=0)


def named(prefix, tensors):
    return {prefix + name: value for name, value in tensors.items()}


FILES = {
    "lightning": lambda w, _: {"state_dict": named("model.", w), "hyper_parameters": Settings(a=1)},
    "dino": lambda w, other: {
        "student": named("module.backbone.", other) | named("module.head.mlp.", LAYER),
        "teacher": named("backbone.", w) | named("head.mlp.", LAYER),
        "args": argparse.Namespace(data=Path("data")),
    },
    "moco": lambda w, other: {
        "state_dict": named("module.encoder_k.", other)
        | named("module.encoder_q.", w | named("fc.", LAYER))
        | {"module.queue": torch.zeros(3)}
    },
    "average": lambda w, other: {"state_dict": named("model.", w) | named("model_ema.", other)},
    "twice": lambda w, _: {"best": w, "last": w},
    "own key": lambda w, _: {"run": {"net": named("module.", w)}, "log": defaultdict(list)},
    "numpy": lambda w, _: {"model": w, "best": np.float64(0.9), "curve": np.arange(3)},
    "layered head": lambda w, _: w | named("fc.", LAYER),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_network_is_found(kind):
    source, target = network().state_dict(), network()
    torch.save(FILES[kind](source, network().state_dict()), "file.pth")
    assert load_checkpoint(target, Path("file.pth")) is None
    torch.testing.assert_close(target.state_dict(), source)


def test_no_guess_is_made_between_two_networks():
    torch.save({"first": network().state_dict(), "second": network().state_dict()}, "file.pth")
    with pytest.raises(UserError, match='different networks under "first" and "second"'):
        load_checkpoint(network(), Path("file.pth"))


def test_torchs_older_format():
    source, target = network().state_dict(), network()
    content = {"net": source, "best": np.float32(1), "args": argparse.Namespace(a=1)}
    torch.save(content, "old.pth", _use_new_zipfile_serialization=False)
    load_checkpoint(target, Path("old.pth"))
    torch.testing.assert_close(target.state_dict(), source)


def test_an_object_beside_the_tensors_is_never_made():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung").resolve(),)

    torch.save({"model": network().state_dict(), "trap": Trap()}, "file.pth")
    try:
        load_checkpoint(network(), Path("file.pth"))
    except UserError as error:
        assert "plain tensors" in str(error)
    assert not Path("sprung").exists()


def test_a_diverged_checkpoint_and_a_pointer_are_named():
    weights = network().state_dict()
    weights["bn1.running_var"][0] = torch.nan
    torch.save(weights, "nan.pth")
    Path("lfs.pth").write_text("version https://git-lfs.github.com/spec/v1\n")
    for name, message in {"nan": "NaN .*: bn1.running_var", "lfs": "Git LFS pointer"}.items():
        with pytest.raises(UserError, match=f"{name}.pth.*{message}"):
            load_checkpoint(network(), Path(f"{name}.pth"))


def test_a_model_of_format_2_gives_its_recorded_answers():
    model = Model.load(SAVED / "model")
    (answer,) = model.predict(SAVED.parents[1] / "cc7bddd/classifier/images/ant.png", explain=1)
    expected = json.loads((SAVED / "answer.json").read_text())
    assert [answer.label, answer.nearest[0].name] == expected[:2]
    assert [answer.probability, answer.familiarity] == pytest.approx(expected[2:], abs=2e-3)


@pytest.mark.parametrize("name", ["weights", "features", "gallery"])
def test_a_flipped_bit_is_noticed(name):
    path = Path(shutil.copytree(SAVED / "model", "model"), f"{name}.safetensors")
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.safetensors is damaged: its checksum"):
        Model.load("model")


@pytest.mark.parametrize("classes", ["seen_classes", "few_shot_classes"])
@pytest.mark.parametrize("counted", [True, False])
def test_a_deleted_class_is_noticed(classes, counted):
    path = Path(shutil.copytree(SAVED / "model", "model"), "model.json")
    content = json.loads(path.read_text("utf-8"))
    del content[classes][0]
    path.write_text(
        json.dumps(content if counted else content | {"class_count": content["class_count"] - 1})
    )
    with pytest.raises(UserError, match="class is missing" if counted else "don't fit"):
        Model.load("model")
