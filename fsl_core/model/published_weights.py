"""Other people's checkpoints: finding a network in one, without running any code in it."""

import re
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fsl_core.console import note, warn
from fsl_core.data.io.file_errors import impostor
from fsl_core.data.io.opening import start_of
from fsl_core.errors import UserError
from fsl_core.interfaces.backbone import Backbone
from fsl_core.weights import Weights, read_weights

PREFIX = re.compile(r"^((module|encoder|backbone|net|_orig_mod)\.)+")
HEAD = re.compile(r"^(fc|head|head\.fc|classifier)\.(weight|bias)$")
UNUSED = re.compile(
    r"^(fc|head|heads|head_dist|classifier)\.|(^|\.)(mask_token|num_batches_tracked)$"
)
"""Heads of any depth, and what only training needs."""
NETWORK_PREFIX = re.compile(r"(^|\.)(encoder|backbone)\.")
PREFERRED = ("params", "state_dict", "model_state_dict", "model")
PREFERRED_PARTS = ("teacher", "encoder_q", "base_encoder", "online")
"""Of two networks in one file, the one that DINO, MoCo and BYOL go on with."""
AVERAGE = re.compile(r"(?<![a-z])(ema|swa|momentum)(?![a-z])")
USUAL_OBJECTS = [
    *("argparse.Namespace", "pathlib.PosixPath", "pathlib.WindowsPath", "numpy.dtype"),
    "numpy.ndarray",
    *(f"numpy.{c}.multiarray.{n}" for c in ("core", "_core") for n in ("scalar", "_reconstruct")),
]
"""For torch's older format, whose objects can't be listed."""
MAX_KEYS_NAMED, MAX_DEPTH = 4, 3


def load_backbone_weights(backbone: Backbone) -> Tensor | None:
    """Load the checkpoint or published weights that its options name. Returns any head [S,D]."""
    if path := backbone.options.weights:
        return load_checkpoint(backbone.network(), path, backbone.adapted)
    backbone.load_pretrained()
    return None


def load_checkpoint(
    network: nn.Module, path: Path, adapted: Callable[[Weights], Weights] = dict
) -> Tensor | None:
    """Load all of `network` from `path`, or nothing. Returns its linear head [S,D], if any.

    `adapted` is the backbone's method of that name.
    """
    names = {PREFIX.sub("", name): name for name in network.state_dict()}
    wanted = {PREFIX.sub("", name): tensor for name, tensor in network.state_dict().items()}
    stored = _network_in(_read(path), set(wanted), path)
    # Beside an `encoder.` a file may hold its method's own layers, which are no concern of ours.
    inner = {n: t for n, t in stored.items() if NETWORK_PREFIX.search(n) or n in wanted}
    own = inner if any(map(NETWORK_PREFIX.match, stored)) else stored
    found = {PREFIX.sub("", name): tensor for name, tensor in stored.items()}
    head = {match[2]: found[name] for name in found.keys() - names if (match := HEAD.match(name))}
    if wanted.keys() - found.keys():  # perhaps under another library's names
        own = found = {PREFIX.sub("", name): tensor for name, tensor in adapted(stored).items()}
    else:
        found = adapted(found)
    extra = {PREFIX.sub("", name) for name in own} - wanted.keys()
    differences = {
        "missing": {n for n in wanted.keys() - found.keys() if "num_batches_tracked" not in n},
        "unexpected": {name for name in extra if not UNUSED.search(name)},
        "of another shape": {n for n in wanted.keys() & found if wanted[n].shape != found[n].shape},
    }
    if listed := [_list(kind, keys) for kind, keys in differences.items() if keys]:
        raise UserError(f"{path} is for another network. Tensors {'; '.join(listed)}.")
    used = {name: found[name] for name in wanted if name in found}
    used |= {f"the head's {name}": tensor for name, tensor in head.items()}
    if broken := {n for n, t in used.items() if not (t.isfinite() | (t == wanted.get(n, 0))).all()}:
        raise UserError(
            f"{path} has {_list('NaN or infinite values in', broken)}. The training that wrote it "
            "diverged: use an earlier checkpoint."
        )
    network.load_state_dict({names[name]: found.get(name, wanted[name]) for name in wanted})
    if "bias" in head:
        warn(f"the head in {path} has a bias, which is left out: heads here have none.")
    return head["weight"].float() if "weight" in head else None


class _Inert:
    """Stands for an object in a pickle, which is then neither imported nor called."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _InertMapping:
    """The same for one that may be filled as a dictionary is."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def _read(path: Path) -> dict[str, Weights]:
    """Each mapping of tensors in the file, by where it is."""
    if cause := impostor(path):
        raise UserError(f"can't read the weights {path}: {cause}")
    if (start := start_of(path))[8:9] == b"{" or not start:
        return {"": read_weights(path)}
    try:
        is_listed = zipfile.is_zipfile(path)
        objects = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_listed else []
        stand_ins: list[Any] = [
            (type("Inert", (_Inert if name.startswith("numpy") else _InertMapping,), {}), name)
            for name in {*objects, *USUAL_OBJECTS}
        ]
        with torch.serialization.safe_globals(stand_ins):
            found = dict(_mappings(torch.load(path, "cpu", weights_only=True)))
        if not found:
            raise ValueError("no tensors")
    except Exception as error:  # unpickling raises many kinds
        raise UserError(
            f"{path} is damaged, or isn't a safetensors or PyTorch file of plain tensors. "
            "Of a whole model, save its state_dict()."
        ) from error
    return found


def _mappings(content: Any, where: tuple[str, ...] = ()) -> Iterator[tuple[str, Weights]]:
    if isinstance(content, Mapping) and len(where) < MAX_DEPTH:
        named = {name: value for name, value in content.items() if isinstance(name, str)}
        if tensors := {name: value for name, value in named.items() if isinstance(value, Tensor)}:
            yield ".".join(where), tensors
        for name, value in named.items():
            yield from _mappings(value, (*where, name))


def _network_in(mappings: dict[str, Weights], wanted: set[str], path: Path) -> Weights:
    """The tensors under the key and the prefix that have most of the `wanted` names."""
    votes: Counter[tuple[str, str]] = Counter()
    for key, tensors in mappings.items():
        votes[key, ""] += 0
        for name in tensors:
            for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
                votes[key, name[:start]] += PREFIX.sub("", name[start:]) in wanted

    def preference(place: tuple[str, str]) -> tuple[int, ...]:
        key, prefix = place
        preferred = [key == each for each in PREFERRED]
        parts = any(part in key + prefix for part in PREFERRED_PARTS)
        return votes[place], *preferred, parts, -len(prefix), len(mappings[key])

    def tensors_at(place: tuple[str, str]) -> Weights:
        key, prefix = place
        return {n.removeprefix(prefix): t for n, t in mappings[key].items() if n.startswith(prefix)}

    key, prefix = best = max(votes, key=preference)
    rivals = [
        (other, start)
        for (other, start), count in votes.items()
        if count == votes[best] > len(wanted) / 2
        and not (other == key and start.startswith(prefix))
    ]
    kept, where = tensors_at(best), " ".join(best).strip()
    for rival in rivals:
        other = " ".join(rival).strip()
        # A moving average is the same network, but a second one may be any other.
        is_tie = preference(rival)[:-2] == preference(best)[:-2]
        is_tie &= not AVERAGE.search(f"{where} {other}")
        if is_tie and _differ(kept, tensors_at(rival), wanted):
            raise UserError(
                f'{path} has different networks under "{where}" and "{other}", and nothing says '
                "which to use. Save the state_dict() of the one that you mean in a file of its own."
            )
    if rivals:
        note(f'{path} has several networks. The one under "{where}" is used.')
    return kept


def _differ(first: Weights, second: Weights, names: set[str]) -> bool:
    """Whether two networks have different tensors under any of `names`."""
    one, other = ({PREFIX.sub("", n): t for n, t in each.items()} for each in (first, second))
    return any(not one[name].equal(other[name]) for name in names & one.keys() & other.keys())


def _list(kind: str, keys: set[str]) -> str:
    more = f" and {len(keys) - MAX_KEYS_NAMED} more" if len(keys) > MAX_KEYS_NAMED else ""
    return f"{kind}: {', '.join(sorted(keys)[:MAX_KEYS_NAMED])}{more}"
