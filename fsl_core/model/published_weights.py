"""Other people's checkpoints: finding a backbone, its head and a method's own parts in one."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from torch import Tensor, nn

from fsl_core.console import note, warn
from fsl_core.errors import UserError
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.model.checkpoint_file import read_checkpoint
from fsl_core.model.layer_matching import (
    HEAD_MODULES,
    Ambiguous,
    Match,
    OtherNetwork,
    list_some,
    match_layers,
)
from fsl_core.weights import Weights

PREFIX = re.compile(r"^((module|encoder|backbone|net|_orig_mod)\.)+")
HEAD = re.compile(r"^(fc|head|head\.fc|classifier|linear)\.(weight|bias)$")
COUNT = "num_batches_tracked"
UNUSED = re.compile(rf"^({'|'.join(HEAD_MODULES)})\.|(^|\.)(mask_token|{COUNT})$")
"""Heads of any depth, and what only training needs."""
NETWORK_PREFIX = re.compile(r"(^|\.)(encoder|backbone)\.")
PREFERRED = ("params", "state_dict", "model_state_dict", "model")
PREFERRED_PARTS = ("teacher", "encoder_q", "base_encoder", "online")
"""Of two networks in one file, the one that DINO, MoCo and BYOL go on with."""
AVERAGE = re.compile(r"(?<![a-z])(ema|swa|momentum)(?![a-z])")

Place = tuple[str, str]
"""Where in a file some tensors are: the key of their mapping, and the prefix of their names."""
Adapt = Callable[[Weights], Weights]


def load_backbone_weights(backbone: Backbone, quiet: bool = False) -> Tensor | None:
    """Load the checkpoint or published weights that its options name. Returns any head [S,D]."""
    if files := list_files(backbone):
        return load_checkpoint(backbone.network(), files[0], backbone.adapted, quiet)
    backbone.load_pretrained()
    return None


def list_files(backbone: Backbone) -> tuple[Path, ...]:
    """List the files of `backbone.weights`: the backbone's, and then any of the method's parts."""
    files = backbone.options.weights or ()
    return files if isinstance(files, tuple) else (files,)


def load_checkpoint(
    network: nn.Module, path: Path, adapted: Adapt = dict, quiet: bool = False
) -> Tensor | None:
    """Load all of a network from a checkpoint, or nothing.

    Args:
        network: What is loaded.
        path: The checkpoint.
        adapted: The backbone's method of that name.
        quiet: Don't say how the tensors were found, as when the file is only tried.

    Returns:
        The weight [S,D] of the checkpoint's linear head, if it has one.
    """
    names = {PREFIX.sub("", name): name for name in network.state_dict()}
    wanted = {PREFIX.sub("", name): tensor for name, tensor in network.state_dict().items()}
    checkpoint = Checkpoint(path, quiet)
    place, found = checkpoint.find(wanted, adapted)
    head = checkpoint.find_head(place, wanted)
    checkpoint.check_finite({f"the head's {name}": each for name, each in head.items()}, {})
    network.load_state_dict({names[name]: found.get(name, wanted[name]) for name in wanted})
    if "bias" in head and not quiet:
        warn(f"the head in {path} has a bias, which is left out: heads here have none.")
    return head["weight"].float() if "weight" in head else None


def read_method_parts(method: Method, path: Path, quiet: bool = False) -> Weights:
    """Read all that a method learns, besides its backbone and head, from a checkpoint."""
    parts = {name.partition(".")[0] for name, _ in method.named_parameters()} - {"backbone", "head"}
    wanted = {n: each for n, each in method.state_dict().items() if n.partition(".")[0] in parts}
    if not wanted:
        raise UserError(f"{path} has no use: {method.name} learns no part of its own.")
    checkpoint = Checkpoint(path, quiet)
    if found := checkpoint.find_saved(wanted):
        return found
    return method.read_parts(wanted, lambda layout: layout | checkpoint.find(layout)[1])


class Checkpoint:
    """A file's mappings of tensors, in which a network may be under any key and prefix."""

    def __init__(self, path: Path, quiet: bool) -> None:
        self.path, self.mappings, self.quiet = path, read_checkpoint(path), quiet

    def find(self, wanted: Weights, adapted: Adapt = dict) -> tuple[Place, Weights]:
        """Find a network's tensors by their names, or else by its layers. Also say where."""
        place = self._find_most_names(set(wanted))
        found, differences = _match_names(self._read(place), wanted, adapted)
        if differences:
            has_names = len(wanted.keys() & found) > len(wanted) / 2
            place, match = self._find_layers(wanted, differences if has_names else "")
            where = f' under "{_describe(place)}"' * any(place)
            self._tell(f"{self.path} has the network{where}, in other names. {match.description}")
            found = match.weights
        found = {name: found[name] for name in wanted if name in found}
        self.check_finite(found, wanted)
        return place, found

    def find_saved(self, wanted: Weights) -> Weights | None:
        """Find tensors among others, under their very names, as in a model that fsl saved."""
        stored = self._read(self._find_most_names(set(wanted)))
        if any(name not in stored or stored[name].shape != wanted[name].shape for name in wanted):
            return None
        self.check_finite(found := {name: stored[name] for name in wanted}, wanted)
        parts = dict.fromkeys(name.partition(".")[0] for name in wanted)
        self._tell(f"{self.path} has the method's {', '.join(parts)}, which is loaded by name.")
        return found

    def find_head(self, place: Place, wanted: Weights) -> Weights:
        """Find the `weight` and any `bias` of the linear head in a network, or just beside it."""
        key, prefix = place
        for each in (prefix, prefix[: prefix.rstrip(".").rfind(".") + 1]):
            named = {PREFIX.sub("", n): t for n, t in self._read((key, each)).items()}
            head = {m[2]: named[n] for n in sorted(named.keys() - wanted) if (m := HEAD.match(n))}
            if head:
                return head
        return {}

    def check_finite(self, found: Weights, wanted: Weights) -> None:
        """Refuse NaN and infinity, but where the network itself has them."""
        if broken := [
            n for n, t in found.items() if not (t.isfinite() | (t == wanted.get(n, 0))).all()
        ]:
            raise UserError(
                f"{self.path} has NaN or infinite values in: {list_some(broken)}. The training "
                "that wrote it diverged: use an earlier checkpoint."
            )

    def _tell(self, message: str) -> None:
        if not self.quiet:
            note(message)

    def _read(self, place: Place) -> Weights:
        key, prefix = place
        tensors = self.mappings[key]
        return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

    def _list_names(self) -> Iterator[tuple[Place, str]]:
        """Yield each place that a tensor is in, with the rest of its name."""
        for key, tensors in self.mappings.items():
            for name in tensors:
                for start in (0, *(dot.end() for dot in re.finditer(r"\.", name))):
                    yield (key, name[:start]), name[start:]

    def _find_most_names(self, wanted: set[str]) -> Place:
        votes: Counter[Place] = Counter()
        for place, name in self._list_names():
            votes[place] += PREFIX.sub("", name) in wanted
        most = max(votes.values())
        places = [place for place, count in votes.items() if count == most]
        if most <= len(wanted) / 2:
            return max(places, key=self._rank)
        named = ({PREFIX.sub("", n): t for n, t in self._read(each).items()} for each in places)
        networks = ({name: each[name] for name in wanted & each.keys()} for each in named)
        return self._choose(dict(zip(places, networks, strict=True)))

    def _find_layers(self, wanted: Weights, differences: str) -> tuple[Place, Match]:
        """Try every place. `differences` of the names explain a failure, if they are given."""
        sizes = Counter(place for place, _ in self._list_names())
        matches, doubts, misfits = {}, [], []
        for place in (each for each in sizes if not each[1] or sizes[each] > len(wanted) / 2):
            try:
                matches[place] = match_layers(self._read(place), wanted)
            except Ambiguous as doubt:
                doubts.append(doubt)
            except OtherNetwork as misfit:
                misfits.append(misfit)
        if matches:
            place = self._choose({place: each.weights for place, each in matches.items()})
            return place, matches[place]
        if doubts:
            raise UserError(
                f"{self.path} has the network's layers, but the match is ambiguous: {doubts[-1]}. "
                "Number the layers in the order in which they run, and list them in that order, "
                f"or give its tensors the network's names: {list_some(wanted)}."
            )
        nearest = min(misfits, key=lambda each: each.distance)
        raise UserError(f"{self.path} is for another network. {differences or nearest}")

    def _rank(self, place: Place) -> tuple[int, ...]:
        key, prefix = place
        parts = any(part in key + prefix for part in PREFERRED_PARTS)
        return *(key == each for each in PREFERRED), parts, -len(prefix), len(self.mappings[key])

    def _choose(self, networks: dict[Place, Weights]) -> Place:
        """Choose among places that hold the network, if they agree or a convention prefers one."""
        key, prefix = best = max(networks, key=self._rank)
        rivals = [each for each in networks if not (each[0] == key and each[1].startswith(prefix))]
        kept, where = networks[best], _describe(best)
        for rival in rivals:
            other, tensors = _describe(rival), networks[rival]
            # A moving average is the same network, but a second one may be any other.
            is_tie = self._rank(rival)[:-2] == self._rank(best)[:-2]
            is_tie &= not AVERAGE.search(f"{where} {other}")
            if is_tie and any(not kept[n].equal(tensors[n]) for n in kept.keys() & tensors):
                raise UserError(
                    f'{self.path} has different networks under "{where}" and "{other}", and '
                    "nothing says which to use. Save the state_dict() of the one that you mean in "
                    "a file of its own."
                )
        if rivals:
            self._tell(f'{self.path} has several networks. The one under "{where}" is used.')
        return best


def _describe(place: Place) -> str:
    return " ".join(place).strip()


def _match_names(stored: Weights, wanted: Weights, adapted: Adapt) -> tuple[Weights, str]:
    """Return tensors without their prefixes, and a sentence on any that differ from `wanted`."""
    # Beside an `encoder.` a file may hold its method's own layers, which are no concern of ours.
    inner = {n: t for n, t in stored.items() if NETWORK_PREFIX.search(n) or n in wanted}
    own = inner if any(map(NETWORK_PREFIX.match, stored)) else stored
    found = {PREFIX.sub("", name): tensor for name, tensor in stored.items()}
    if wanted.keys() - found.keys():  # perhaps under another library's names
        own = found = {PREFIX.sub("", name): tensor for name, tensor in adapted(stored).items()}
    else:
        found = adapted(found)
    extra = {PREFIX.sub("", name) for name in own} - wanted.keys()
    differences = {
        "missing": {name for name in wanted.keys() - found.keys() if COUNT not in name},
        "unexpected": {name for name in extra if not UNUSED.search(name)},
        "of another shape": {n for n in wanted.keys() & found if wanted[n].shape != found[n].shape},
    }
    listed = [f"{kind}: {list_some(sorted(names))}" for kind, names in differences.items() if names]
    return found, f"Tensors {'; '.join(listed)}." if listed else ""
