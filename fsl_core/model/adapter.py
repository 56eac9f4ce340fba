"""Putting a LoRA on a backbone with peft, and merging it into the backbone again.

The backbone's own weights become buffers, so no stage or method can train them, and `parameters`
gives the adapter alone. Where they can be loaded again they are left out of `state_dict` too, and
so out of every stage, checkpoint and model. A fingerprint of them is stored in their place.
"""

import copy
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from fsl_core.components.choice import Choice
from fsl_core.errors import UserError, suggest
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.lora import Lora
from fsl_core.model.handover import BACKBONE
from fsl_core.weights import digest_tensors

BASE = "lora_base"
"""The backbone's buffer with the number of its own weights, and then the bytes of their hash."""
FIXED = "_fixed_by_lora"
"""A module's attribute that lists its buffers which were parameters."""
M = TypeVar("M", bound=nn.Module)


def stores_adapter_alone(choice: Choice[Backbone]) -> bool:
    """Whether a backbone has an adapter, and weights of its own that can be loaded again."""
    options = choice.options
    return bool(options.lora and (options.weights or choice.component.is_pretrained(options)))


def add_adapter(backbone: Backbone) -> Backbone:
    """Give a backbone, whose weights are loaded, the LoRA that its options ask for, if any."""
    if not (lora := backbone.options.lora):
        return backbone
    peft = _import_peft()
    layers = _list_running_layers(backbone)
    config = peft.LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=_choose_targets(backbone.name, lora, layers),
    )
    own = [(each, list(each.named_parameters(recurse=False))) for each in backbone.modules()]
    is_left_out = stores_adapter_alone(Choice(type(backbone), backbone.options))
    if is_left_out:
        backbone.register_buffer(BASE, _fingerprint(backbone, layers))
    peft.inject_adapter_in_model(config, backbone)
    for module, parameters in own:
        setattr(module, FIXED, [name for name, _ in parameters])
        for name, parameter in parameters:
            delattr(module, name)
            module.register_buffer(name, parameter.detach(), persistent=not is_left_out)
    return backbone


def count_base_weights(weights: Mapping[str, Tensor]) -> int:
    """Count the numbers that stored tensors leave to their base model."""
    found = weights.get(BACKBONE + BASE)
    return int(found.flatten()[:1].sum()) if found is not None else 0


def check_base(backbone: Backbone, weights: Mapping[str, Tensor]) -> None:
    """Refuse an adapter's tensors if they were trained on other weights than the backbone has."""
    stored = weights.get(BACKBONE + BASE)
    if stored is not None and stored.tolist() != backbone.get_buffer(BASE).tolist():
        source = backbone.options.weights or backbone.name
        raise UserError(
            f"the weights of {source} aren't those that the adapter was trained on, and it means "
            "nothing on others. Put the earlier ones back, or train it again."
        )


def copy_merged(network: M) -> M:
    """Copy a network, with each adapter added into its layer's weights and then removed."""
    merged, adapted = copy.deepcopy(network), _import_peft().tuners.lora.LoraLayer
    for module in list(merged.modules()):
        for name in vars(module).pop(FIXED, ()):
            tensor = module.get_buffer(name)
            delattr(module, name)
            module.register_parameter(name, nn.Parameter(tensor, tensor.is_floating_point()))
        if hasattr(module, BASE):
            delattr(module, BASE)
        if isinstance(module, Backbone):
            module.options = module.options.changed(lora=None)
            vars(module).pop("peft_config", None)
    for name, module in list(merged.named_modules()):
        if isinstance(module, adapted):
            module.merge()
            merged.set_submodule(name, module.get_base_layer())
    return merged


def _import_peft() -> Any:
    try:
        import peft
    except ImportError:
        raise UserError("backbone.lora needs the `lora` extra: pip install peft") from None
    return peft


def _list_running_layers(backbone: Backbone) -> dict[str, nn.Module]:
    """Find the layers that are called. An adapter on one that is only read would do nothing."""
    for module in backbone.modules():
        # These would read their layers' weights, to save a little time.
        if hasattr(module, "qkv_bias_separate"):  # timm's BEiT, EVA and Swin V2
            vars(module)["qkv_bias_separate"] = True
        if isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0
    called = set()
    with ExitStack() as hooks:
        for module in backbone.modules():
            hooks.enter_context(module.register_forward_hook(lambda one, *_: called.add(one)))
        backbone.output_shape(backbone.forward)
    found = backbone.named_modules()
    return {name: each for name, each in found if each in called and not any(each.children())}


def _choose_targets(backbone: str, lora: Lora, layers: dict[str, nn.Module]) -> list[str]:
    linear = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)]
    if not linear:
        raise UserError(
            f"backbone.lora adapts linear layers, and {backbone} has none. Choose a transformer, "
            "such as facebook/dinov2-small, or train a few blocks with a stage's last_blocks."
        )
    chosen = {part: [n for n in linear if f".{part}." in f".{n}."] for part in lora.targets}
    if unknown := [part for part, names in chosen.items() if not names]:
        known = {name.rpartition(".")[2] for name in linear}
        raise UserError(
            f'backbone.lora.targets: no linear layer of {backbone} has "{unknown[0]}" in its name, '
            f"which is like {linear[0]}. {suggest(unknown[0], known)}"
        )
    return sorted({name for names in chosen.values() for name in names}) or linear


def _fingerprint(backbone: Backbone, layers: dict[str, nn.Module]) -> Tensor:
    """Only layers that run are hashed: others may be random, and positions are interpolated."""
    tensors = [each for layer in layers.values() for each in layer.parameters()]
    hashed = digest_tensors({f"{place:06}": each for place, each in enumerate(tensors)})
    count = sum(each.numel() for each in backbone.parameters())
    return torch.tensor([count, *bytes.fromhex(hashed)])
