"""Photos sorted by a model's answers: as a page of pictures, and as copies in class folders."""

import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from fsl_core.data.io.decode import make_thumbnail
from fsl_core.data.io.parallel import parallel_map, worker_count
from fsl_core.errors import CONTROLS, UserError, counted
from fsl_core.files import atomic, write_text
from fsl_core.model.model import Model
from fsl_core.model.predict import UNKNOWN, Prediction
from fsl_core.reporting.formats import encode_jpeg, template

MAX_PICTURES, MIN_PICTURES_PER_CLASS, PICTURE_SIDE = 2000, 4, 160
DOUBTFUL_BELOW = 0.7
MAX_NAME_BYTES = 200
UNSAFE_IN_NAME = re.compile(
    rf'[<>:"/\\|?*]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))|{CONTROLS.pattern}', re.I
)
"""What would lead out of a folder or hide it, and what some file system refuses."""

Groups = Mapping[str | None, list[Prediction]]
"""Predictions by class. The rejected ones are under None, as a class may be called `unknown`."""


def group_by_answer(answers: Iterable[Prediction]) -> Groups:
    """Group predictions by class, with the rejected first, and in each the least sure first."""
    groups: dict[str | None, list[Prediction]] = {}
    for answer in sorted({e.path: e for e in answers}.values(), key=lambda e: e.probability):
        groups.setdefault(None if answer.rejected else answer.label, []).append(answer)
    return {name: groups[name] for name in sorted(groups, key=lambda name: name or "")}


def write_page(groups: Groups, model: Model, folder: Path) -> Path:
    """Write report.html, which loads nothing, into `folder`. Return its path."""
    share = _share_pictures([len(answers) for answers in groups.values()])
    shown = [answer.path for answers in groups.values() for answer in answers[:share]]

    def draw(path: str) -> str:
        try:
            preprocess = model.architecture.preprocess
            return encode_jpeg(make_thumbnail(Path(path), preprocess, PICTURE_SIDE))
        except ValueError:  # it has gone since it was answered, or was a pipe
            return ""

    pictures = parallel_map(draw, shown, worker_count(), processes=False)
    page = template("sorted_photos.html.jinja").render(
        title=f"{counted(sum(map(len, groups.values())), 'photo')}, by class",
        groups=groups,
        absent=[name for name in model.classes if name not in groups],
        pictures=dict(zip(shown, pictures, strict=True)),
        share=share,
        doubtful_below=DOUBTFUL_BELOW,
        caveat=model.calibration.caveat,
    )
    write_text(path := folder / "report.html", page)
    return path


def copy_photos(groups: Groups, folder: Path) -> None:
    """Copy the photos into a new `folder`, with a subfolder for each class. No two collide."""
    wanted = {name: _make_safe(UNKNOWN if name is None else name) for name in groups}
    taken: Counter[str] = Counter()
    with atomic(folder.resolve()) as partial:
        # A class whose name needs no change has the first claim to it.
        for name in sorted(groups, key=lambda name: wanted[name] != name):
            (home := partial / _claim_name(wanted[name], "", taken)).mkdir(parents=True)
            files: Counter[str] = Counter()
            for path in sorted(Path(answer.path) for answer in groups[name]):
                if not path.is_file():
                    raise UserError(f"can't copy {path}: it is gone, or is no ordinary file.")
                shutil.copy2(path, home / _claim_name(path.stem, path.suffix, files))


def _share_pictures(counts: list[int]) -> int:
    """Return the most pictures that a class may show, for a page of `MAX_PICTURES`."""
    left = MAX_PICTURES
    for done, count in enumerate(sorted(counts)):
        if count > (share := left // (len(counts) - done)):
            return max(share, MIN_PICTURES_PER_CLASS)
        left -= count
    return max(counts)


def _make_safe(name: str) -> str:
    short = name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    return UNSAFE_IN_NAME.sub("_", short)


def _claim_name(stem: str, suffix: str, taken: Counter[str]) -> str:
    """Number a name until it is free, even on a disk that ignores case, and count it as `taken`."""
    name = wanted = stem + suffix
    while taken[_fold(name)]:
        taken[_fold(wanted)] += 1
        name = f"{stem}-{taken[_fold(wanted)]}{suffix}"
    taken[_fold(name)] = 1
    return name


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
