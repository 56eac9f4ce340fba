"""Checkpoints of our architectures, from networks that are written in other ways."""

import logging
import random
import re
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

import fsl_plugins.backbones  # noqa: F401, which registers them with timm
from fsl_core import Support, UserError, build, check, run
from fsl_core.model.published_weights import load_checkpoint


def scrambled(network):
    """Gives every batch norm its own values, so that no two can be swapped unnoticed."""
    for name, tensor in network.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(*((0.5, 1.5) if name.endswith(("var", "weight")) else (-0.3, 0.3)))
    return network.eval()


def load(content, name, **arguments):
    torch.save(content, "file.pth")
    network = timm.create_model(name, **arguments).eval()
    load_checkpoint(network, Path("file.pth"))
    return network


def renamed(weights, *rules):
    for pattern, replacement in rules:
        weights = {re.sub(pattern, replacement, name): each for name, each in weights.items()}
    return weights


def ordered(weights, key):
    return {name: weights[name] for name in sorted(weights, key=key)}


def module(name):
    return name.rpartition(".")[0]


def declared(weights, *order):
    """Lists each block's layers in this order."""
    blocks = list(dict.fromkeys(name[:10] for name in weights))

    def place(name):
        return blocks.index(name[:10]), [word not in name for word in order]

    return ordered(weights, place)


def opaque(weights):
    words = {module(name): "".join(random.choices("ghjkmpqrtvwxyz", k=9)) for name in weights}
    return {words[module(n)] + n.removeprefix(module(n)): each for n, each in weights.items()}


def prefixed(prefix, weights):
    return {prefix + name: each for name, each in weights.items()}


def cec(weights):
    stages = r"stages\.(\d)", lambda match: f"layer{int(match[1]) + 1}"
    return renamed(weights, (r"stem\.0", "conv1"), (r"stem\.1", "bn1"), stages)


def projector():
    return nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.Linear(64, 8)).state_dict()


RESNETS = {
    "teen": lambda w: {
        "params": prefixed("module.encoder.", cec(w))
        | {"module.fc.weight": torch.ones(100, 64)}
        | prefixed("module.slf_attn.", projector())
    },
    "heads beside its layers": lambda w: (
        prefixed("projector.", projector()) | cec(w) | {"temperature": torch.ones(1)}
    ),
    "shortcut first": lambda w: renamed(declared(w, "downsample"), ("downsample", "proj")),
    "opaque, shortcut between": lambda w: opaque(declared(w, "conv1", "bn1", "downsample")),
    "convolutions first": lambda w: cec(declared(w, "conv", "downsample", "bn")),
    "letters": lambda w: renamed(
        ordered(w, str),
        *((r"stem\.0", "conv_1_3x3"), (r"stem\.1", "bn_1")),
        *((r"(conv|bn)1\.", r"\1_a."), (r"(conv|bn)2\.", r"\1_b.")),
    ),
    "sequential": lambda w: renamed(
        ordered(w, str),
        *(("conv1", "left.0"), ("bn1", "left.1"), ("conv2", "left.3"), ("bn2", "left.4")),
    ),
    "shuffled": lambda w: ordered(cec(w), lambda _: random.random()),
    "reversed": lambda w: dict(reversed(cec(w).items())),
    "numbered tensors": lambda w: {f"t{n}": each for n, each in enumerate(w.values())},
    "with a momentum encoder": lambda w: (
        prefixed("encoder_k.", cec({n: 2 * each for n, each in w.items()}))
        | prefixed("encoder_q.", cec(w))
    ),
}


@pytest.mark.parametrize("kind", RESNETS)
def test_a_resnet20_loads_whatever_its_names_and_order(kind):
    random.seed(0)
    weights = scrambled(timm.create_model("resnet20")).state_dict()
    torch.testing.assert_close(load(RESNETS[kind](weights), "resnet20").state_dict(), weights)


def test_a_shortcut_is_told_from_a_convolution_of_its_shape_by_name_alone():
    arguments = {"layers": (1, 1, 1, 1), "channels": (64, 8, 12, 20), "num_classes": 0}
    weights = scrambled(timm.create_model("resnet26", **arguments)).state_dict()
    assert weights["layer1.0.conv3.weight"].shape == weights["layer1.0.downsample.0.weight"].shape
    first = ordered(weights, lambda n: (n[:6] * n.startswith("layer"), "downsample" not in n))
    found = load(renamed(first, ("downsample", "shortcut")), "resnet26", **arguments)
    torch.testing.assert_close(found.state_dict(), weights)
    with pytest.raises(UserError, match=r"ambiguous: nothing says what layer1\.0\.side\.0"):
        load(renamed(first, ("downsample", "side")), "resnet26", **arguments)


def block(inputs, width=8, padding=1, pool=True):
    layers = nn.Conv2d(inputs, width, 3, padding=padding), nn.BatchNorm2d(width), nn.ReLU()
    return nn.Sequential(*layers, *[nn.MaxPool2d(2)] * pool)


def conv4(blocks=4):
    return scrambled(nn.Sequential(*map(block, [3, *[8] * (blocks - 1)]), nn.Flatten()))


def in_words(weights):
    return renamed(weights, (r"^\d", lambda m: ["first", "second", "third", "fourth"][int(m[0])]))


CONV4S = {
    "words": in_words,
    "flat": lambda w: renamed(
        ordered(w, str), (r"(\d)\.(\d)", lambda m: f"features.{4 * int(m[1]) + int(m[2])}")
    ),
    "our names": lambda w: prefixed("blocks.", w),
    "each layer twice": lambda w: (
        renamed(w, (r"\.0\.", ".C."), (r"\.1\.", ".BN.")) | renamed(w, (r"^(\d)", r"\1.trunk"))
    ),
    "beside a relation module": lambda w: (
        prefixed("embed.", w) | prefixed("relate.", nn.Sequential(block(16), block(8)).state_dict())
    ),
}


@pytest.mark.parametrize("kind", CONV4S)
def test_a_conv4_with_biases_gives_its_own_features(kind, caplog):
    theirs, images = conv4(), torch.randn(3, 3, 32, 32)
    with caplog.at_level(logging.INFO, "fsl_core"):
        ours = load(CONV4S[kind](theirs.state_dict()), "conv4", width=8, img_size=32)
    torch.testing.assert_close(ours(images), theirs(images))
    assert "→ blocks.3.0." in caplog.text and "biases of 4 layers were folded" in caplog.text


def test_no_guess_is_made_between_layers_of_one_shape():
    weights = conv4().state_dict()
    save_file(in_words(weights), "sorted.safetensors")
    with pytest.raises(UserError, match=r"ambiguous: .*fourth\.0.* neither numbers nor an order"):
        load_checkpoint(timm.create_model("conv4", width=8), Path("sorted.safetensors"))
    with pytest.raises(UserError, match="their numbers contradict their order"):
        load(ordered(weights, lambda name: "0213".index(name[0])), "conv4", width=8)
    with pytest.raises(UserError, match="which layers the batch norms"):
        load(opaque(ordered(weights, lambda name: name[2])), "conv4", width=8)
    with pytest.raises(UserError, match=r'different networks under "a\." and "b\."'):
        load(prefixed("a.", weights) | prefixed("b.", conv4().state_dict()), "conv4", width=8)


@pytest.mark.parametrize(
    ("blocks", "more", "message"),
    [
        (6, {}, r"besides the network's, .*convolution 8×8×3×3 \(2\)"),
        (3, {}, r"It lacks .*convolution 8×8×3×3 \(1\)"),
        (4, prefixed("last.", nn.BatchNorm2d(8).state_dict()), "network's, batch norm 8"),
        (4, prefixed("2.gate.", nn.Linear(8, 8).state_dict()), "network's, linear layer 8×8"),
    ],
)
def test_another_architecture_is_refused(blocks, more, message):
    with pytest.raises(UserError, match=f"is for another network.*{message}"):
        load(conv4(blocks).state_dict() | more, "conv4", width=8)


@pytest.fixture
def relationnet():
    """The two networks as the paper's Figure 2 has them, each in a file, and both in a third."""
    encoder = nn.Sequential(
        block(3, 64, 0), block(64, 64, 0), *(block(64, 64, 1, False) for _ in range(2))
    )
    layers = block(128, 64, 0), block(64, 64, 0), nn.Flatten(), nn.Linear(64, 8), nn.ReLU()
    parts = {"encoder": encoder, "relation": nn.Sequential(*layers, nn.Linear(8, 1))}
    for name, part in (parts | {"both": nn.ModuleDict(parts)}).items():
        torch.save((part if name == "both" else scrambled(part)).state_dict(), f"{name}.pth")
    return parts.values()


@pytest.mark.parametrize("files", ["[encoder.pth, relation.pth]", "both.pth"])
def test_a_relation_module_loads_and_gives_its_own_scores(tiny_recipe, relationnet, files):
    settings = [
        f"backbone={{name: relationnet_conv4, weights: {files}}}",
        "method={name: relationnet, padding: false, seen_images: 1}",
        "stages={pretrain: {steps: 0}, meta: {steps: 0}}",
        "evaluate={tasks: 2, calibration_tasks: 0, metrics: u_to_u}",
        "preprocess.size=48",
    ]
    method, (encoder, relation) = run(tiny_recipe, settings).model.method, relationnet
    images = torch.randn(3, 3, 48, 48)
    maps, ours = encoder(images), method.encode(images)
    expected = relation(torch.cat([maps[:2], maps[[2, 2]]], 1))
    found = method.score(method.adapt(Support.of(ours[None, :2, None])), ours[None, 2:])
    torch.testing.assert_close(found.flatten(), expected.flatten())


def test_random_parts_never_score_silently(tiny_recipe, relationnet):
    untrained = ["method=relationnet", "preprocess.size=48", "stages.meta.steps=0"]
    assert "random from_class, from_query, relation" in check(tiny_recipe, untrained).caveats[-1]
    untrained += ["stages.pretrain.steps=0", "backbone={name: conv4, width: 64}"]
    with pytest.raises(UserError, match=r"would score with a random from_class.*parts\.pth"):
        check(tiny_recipe, [*untrained, "backbone.weights=encoder.pth"])
    with pytest.raises(UserError, match=r"lacks linear.*heads, linear layer 8×64.*padding"):
        check(
            tiny_recipe,
            [*untrained, "backbone.pools=2", "backbone.weights=[encoder.pth, relation.pth]"],
        )
    with pytest.raises(UserError, match="weights must be a file, or two"):
        check(tiny_recipe, ["backbone.weights=[a, b, c]"])
    with pytest.raises(UserError, match=r"relation\.pth has no use: protonet learns no part"):
        build("protonet", {"name": "conv4", "weights": ["encoder.pth", "relation.pth"]})
