"""Matching a checkpoint's layers to a network's, when their names differ.

Shapes say which layers could match. Among layers of one shape, the numbers in their names and
their order in the file each say which is which. Either is enough, but they may not disagree.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from fsl_core.errors import counted
from fsl_core.model.layers import (
    NUMBER,
    Layer,
    Pairs,
    has_state_dict_order,
    list_layers,
    pair_by_name,
    pair_by_order,
    sort_by_number,
)
from fsl_core.weights import Weights

SHORTCUT = re.compile(r"down_?sample|short_?cut|skip|identity")
HEAD_MODULES = ("fc", "head", "heads", "head_dist", "classifier", "mask_token")
MAX_NAMED, MAX_PAIRS_NAMED = 4, 24


class OtherNetwork(Exception):
    """The tensors are those of another architecture, in as many layers as `distance` says."""

    def __init__(self, message: str, distance: int) -> None:
        super().__init__(message)
        self.distance = distance


class Ambiguous(Exception):
    """The layers fit, but in more than one way."""


@dataclass(frozen=True)
class Match:
    """A checkpoint's tensors under the network's names, and in words how they got them."""

    weights: Weights
    description: str


def match_layers(stored: Weights, wanted: Weights) -> Match:
    """Find each layer of a network among a checkpoint's tensors, whatever they are called.

    Args:
        stored: The checkpoint's tensors. Besides the network they may hold only heads.
        wanted: The network's `state_dict`.

    Returns:
        The match. A convolution's bias that the network lacks is folded into its batch norm.

    Raises:
        OtherNetwork: The layers differ.
        Ambiguous: Nothing says which layer of the file is which of the network.
    """
    own, found = list_layers(wanted), list_layers(stored)
    layers, heads = _leave_heads_out(found, own)
    own_pairs = _pair(own, True)
    is_ordered = has_state_dict_order(layers, stored) and layers[0].kind == own[0].kind
    is_ordered &= len(pair_by_order(layers)) == len(own_pairs) or (
        len(pair_by_name(layers)) == len(own_pairs) and _widths(layers) == _widths(own)
    )
    pairs = _pair(layers, is_ordered)
    places, evidence = _place(own, own_pairs, layers, pairs, is_ordered)
    arrows = [f"{theirs.name} → {ours.name}" for ours, theirs in places.items()]
    places |= {own_pairs[ours]: pairs[places[ours]] for ours in own_pairs}
    weights, folded = _take_tensors(places, pair_by_order(own), stored, wanted)
    words = [
        f"Its layers were matched by their {evidence}, each with any batch norm: "
        f"{list_some(arrows, MAX_PAIRS_NAMED)}."
    ]
    if folded:
        words.append(f"The biases of {counted(folded, 'layer')} were folded into batch norm.")
    if heads:
        words.append(f"Beside the network it has: {list_some(each.name for each in heads)}.")
    return Match(weights, " ".join(words))


def list_some(names: Iterable[str], most: int = MAX_NAMED) -> str:
    """Join the first few names, and count the rest."""
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _leave_heads_out(found: list[Layer], own: list[Layer]) -> tuple[list[Layer], list[Layer]]:
    """Split a file's layers into the network's and those of its heads, or say what differs.

    A head is a top-level module of linear layers, with their norms. Anything else that is left
    over, such as a convolution or a last norm, would have changed the features.
    """
    modules, kinds = defaultdict(list), Counter(each.kind for each in own)
    for layer in found:
        modules[layer.name.partition(".")[0]].append(layer)
    surplus, heads = Counter(each.kind for each in found) - kinds, []
    for name, module in modules.items():
        is_linear = max(len(each.shape) for each in module) == 2
        is_scalar = all(set(each.shape) <= {1} for each in module)
        is_spare = Counter(each.kind for each in module) <= surplus
        if is_spare and (is_linear or is_scalar or name in HEAD_MODULES):
            heads += module
    layers = [each for each in found if each not in heads]
    given = Counter(each.kind for each in layers)
    if given != kinds:
        differences = {"lacks": kinds - given, "has, besides the network's,": given - kinds}
        differences["has, perhaps as heads,"] = Counter(each.kind for each in heads)
        listed = (
            f"It {verb} {list_some(f'{kind} ({count})' for kind, count in counts.items())}."
            for verb, counts in differences.items()
            if counts
        )
        raise OtherNetwork(" ".join(listed), (kinds - given).total() + (given - kinds).total())
    return layers, heads


def _widths(layers: list[Layer]) -> list[int]:
    return [each.shape[0] for each in layers if len(each.shape) == 4 and each.shape[-1] > 1]


def _pair(layers: list[Layer], is_ordered: bool) -> Pairs:
    """Find each layer's batch norm, by whichever of names and order accounts for more."""
    by_name, by_order = pair_by_name(layers), pair_by_order(layers) if is_ordered else {}
    if len(by_name) == len(by_order) and by_name != by_order:
        layer = next(each for each in by_name if by_name[each] != by_order.get(each))
        raise Ambiguous(f"{by_name[layer].name} is named after {layer.name}, but follows another")
    return max(by_name, by_order, key=len)


def _place(
    own: list[Layer], own_pairs: Pairs, layers: list[Layer], pairs: Pairs, is_ordered: bool
) -> tuple[dict[Layer, Layer], str]:
    """Give each layer of the network, but for paired batch norms, the file's. Say by what."""
    if len(pairs) != len(own_pairs):
        loose = [each.name for each in layers if each.is_batch_norm and each not in pairs.values()]
        raise Ambiguous(f"nothing says which layers the batch norms {list_some(loose)} follow")
    kinds = defaultdict(set)
    for layer in own:
        kinds[layer.kind].add(_name_role(layer))

    def group(every: list[Layer], paired: Pairs) -> dict[Layer, tuple[object, ...]]:
        # Layers of one shape with different jobs, as a query's and a key's, come in no set order.
        norms = set(paired.values())
        return {
            each: (each.kind, each in paired, len(kinds[each.kind]) > 1 and _name_role(each))
            for each in every
            if each not in norms
        }

    ours, theirs = group(own, own_pairs), group(layers, pairs)
    sizes = Counter(ours.values())
    if odd := [e.name for e, key in theirs.items() if key in Counter(theirs.values()) - sizes]:
        raise Ambiguous(f"nothing says what {list_some(odd)} are for, among layers of their shape")
    # A layer that alone has its shape, such as a shortcut, may be declared anywhere.
    first, second = ([key for key in each.values() if sizes[key] > 1] for each in (ours, theirs))
    is_ordered &= first == second
    places: dict[Layer, Layer] = {}
    numbered = True
    for key in sizes:
        listed = [each for each in theirs if theirs[each] == key]
        by_number = sort_by_number(listed)
        names = list_some(each.name for each in listed)
        if not (by_number or is_ordered):
            raise Ambiguous(f"{names} have one shape, and neither numbers nor an order")
        if by_number and is_ordered and by_number != listed:
            raise Ambiguous(f"{names} have one shape, and their numbers contradict their order")
        numbered &= bool(by_number)
        places |= dict(zip((e for e in ours if ours[e] == key), by_number or listed, strict=True))
    evidence = ["shapes", *["names' numbers"] * numbered, *["order"] * is_ordered]
    return {each: places[each] for each in ours}, f"{', '.join(evidence[:-1])} and {evidence[-1]}"


def _name_role(layer: Layer) -> str:
    """A layer's job in its block, as far as its name tells: the last word."""
    if SHORTCUT.search(name := layer.name.lower()):
        return "shortcut"
    is_plain = layer.is_batch_norm or len(layer.shape) == 4
    return "" if is_plain else NUMBER.sub("", name).rstrip("._").rpartition(".")[2]


def _take_tensors(
    places: dict[Layer, Layer], norms: Pairs, stored: Weights, wanted: Weights
) -> tuple[Weights, int]:
    """Rename the matched layers' tensors. Also count the biases that are folded."""
    weights: Weights = {}
    biases: Weights = {}
    for ours, theirs in places.items():
        differing = (ours.tensors.keys() ^ theirs.tensors.keys()) - {"count"}
        if differing == {"bias"} and "bias" in theirs.tensors and ours in norms:
            biases[norms[ours].tensors["mean"]] = stored[theirs.tensors["bias"]]
        elif differing:
            problem = f"Only one of {theirs.name} and {ours.name} has a {min(differing)}."
            raise OtherNetwork(problem, 0)
        shared = ours.tensors.keys() & theirs.tensors.keys() - {"count"}
        weights |= {ours.tensors[role]: stored[theirs.tensors[role]] for role in shared}
    odd = [name for name, each in (weights | biases).items() if each.shape != wanted[name].shape]
    if odd:
        raise OtherNetwork(f"What would be {list_some(odd)} has another shape.", 0)
    # Batch norm subtracts the mean, so a bias before it only moves that mean.
    return weights | {n: weights[n].float() - bias for n, bias in biases.items()}, len(biases)
