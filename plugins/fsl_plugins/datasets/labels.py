"""What exports leave among the classes: unlabelled images, masks, and several labels in one."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from PIL import Image

from fsl_core import UserError, counted, warn
from fsl_plugins.datasets.layouts import pooled
from fsl_plugins.datasets.manifest import ClassFiles

UNLABELLED = re.compile(
    r"[\W_]*(unlabell?ed|(not?|to)[ _-]?label(l?ed)?"
    r"|unsorted|skip(ped)?|todo|tbd|n/a|nan)[\W_]*|\?+"
    r"|#(div/0|name|null|num|ref|value)[!?]",  # a spreadsheet's errors
    re.I,
)
MASK_WORD = r"(masks?|seg|segmentation|gt|label)"
MASK_AFFIX = re.compile(rf"[ _.-]{MASK_WORD}([_-]?\d+)?$|^mask[_-]", re.I)
MASK_HINT = re.compile(rf"[\W_]{MASK_WORD}[\W\d_]")
MASK_SUFFIXES = {".png", ".bmp", ".gif", ".tif", ".tiff"}
MASKS_SAMPLED, MASK_LEVELS, MASK_SHARE = 20, 4, 0.9
"""A mask has so few grey levels in that share of its pixels."""


def find_unlabelled(names: Collection[str]) -> set[str]:
    """Find the labels that only say that an image has none yet, such as `Skip` and `-1`."""
    found = {name for name in names if UNLABELLED.fullmatch(name)}
    others = {_as_number(name) for name in set(names) - found} - {"-1"}
    if not (minus := {name for name in names if _as_number(name) == "-1"}):
        return found
    if others == {"0", "1"}:
        raise UserError(
            'the labels are -1, 0 and 1, and "-1" may be a class or mean unlabelled. '
            "Give the class another name, or remove those images."
        )
    # Beside 1 alone, or other negative numbers, -1 is a class.
    is_class = others == {"1"} or any(re.match(r"-\d", each) for each in others)
    return found if is_class else found | minus


def merge_numbers(files: ClassFiles, names: Collection[str]) -> ClassFiles:
    """Make `1.0` and a full-width `1` the class `1`, if that is one of `names` too."""
    return pooled({_as_number(n) if _as_number(n) in names else n: files[n]} for n in files)


def refuse_joined(names: Collection[str], origin: Path) -> None:
    """Refuse a table whose labels join its other labels, as those of multi-label data do."""
    known = {name.strip("[]'\"") for name in names}
    joined = {}
    for name in sorted(names):
        for mark in "|;, ":
            parts = {part.strip("[]'\" ") for part in name.split(mark)} - {""}
            if len(parts) > 1 and (parts & known if mark == "|" else parts <= known):
                joined[name] = mark
    # One such name may be chance, as "orange juice" beside "orange" and "juice" is.
    if len(joined) > 1 or set(joined.values()) - {" "}:
        raise UserError(
            f'{origin} has labels that join other labels, such as "{min(joined)}", but an image '
            "has one class. Give those rows one label each or remove them. If a combination is a "
            "class of its own, name it as one word, such as a_and_b."
        )
    for name in joined:
        warn(f'"{name}" in {origin} joins other labels, and is read as a class of its own.')


def without_masks(files: ClassFiles, origin: Path) -> ClassFiles:
    """Leave out segmentation masks: images that are named after another, and are nearly flat."""
    paths = [path for each in files.values() for path in each]
    has_one_format = len({path.suffix for path in paths}) == 1
    if has_one_format and not any(MASK_HINT.search(str(path).lower()) for path in paths):
        return files  # as most data does, without the cost of pairing
    by_stem: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        by_stem.setdefault((path.parent.parent, path.stem), []).append(path)
    pairs = [(path, photo) for path in paths if (photo := _photo_of(path, by_stem))]
    sample = pairs[:: max(len(pairs) // MASKS_SAMPLED, 1)]
    if 2 * sum(_is_flat(mask) and not _is_flat(photo) for mask, photo in sample) <= len(sample):
        return files
    masks = {mask for mask, _ in pairs}
    warn(
        f"left out {counted(len(masks), 'image')} of {len(paths)} in {origin}, as they are masks "
        f"of the others: {pairs[0][0]} of {pairs[0][1].name}, for one."
    )
    kept = {name: [path for path in each if path not in masks] for name, each in files.items()}
    return {name: each for name, each in kept.items() if each or not files[name]}


def _as_number(name: str) -> str:
    match = re.fullmatch(r"(-?\d+)(\.0+)?", unicodedata.normalize("NFKC", name))
    return match[1] if match else name


def _photo_of(path: Path, by_stem: dict[tuple[Path, str], list[Path]]) -> Path | None:
    """The image whose mask `path` would be, going by their names."""
    is_apart = re.fullmatch(MASK_WORD, path.parent.name, re.I)
    stem = MASK_AFFIX.sub("", path.stem)
    if not (is_apart or stem != path.stem or path.suffix.lower() in MASK_SUFFIXES):
        return None
    for other in by_stem.get((path.parent.parent, stem), ()):
        if other.name == path.name and not is_apart:
            continue
        if other.parent != path.parent:
            if is_apart:
                return other
        elif stem != path.stem or other.suffix.lower() not in MASK_SUFFIXES:
            return other
    return None


def _is_flat(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            counts = sorted(image.convert("L").histogram())
    except Exception:  # decoding will say what is wrong with it
        return False
    return sum(counts[-MASK_LEVELS:]) >= MASK_SHARE * sum(counts)
