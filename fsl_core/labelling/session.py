"""A folder that is being labelled: its photos, their labels, and the model that those give."""

import os
import threading
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from PIL import Image

from fsl_core.classifier.unlabelled import Unlabelled
from fsl_core.console import warn
from fsl_core.data.io.decode import make_thumbnail
from fsl_core.data.io.folders import image_files
from fsl_core.data.io.formats import warn_of_pages
from fsl_core.errors import CONTROLS, UserError, counted
from fsl_core.files import digest
from fsl_core.labelling.label_file import SKIP, LabelFile, Labels, can_be_listed, check_classes
from fsl_core.model.model import Model
from fsl_core.runtime import Device, isolated

MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class Fitted:
    """The labels at one moment, and their model."""

    labels: dict[int, str]
    """By each photo's row, the latest last. A skipped photo has `SKIP`."""
    model: Model | None
    """None until there are two classes."""
    problem: str = ""
    """Why the labels gave no model, if they should have."""


class Session:
    """The state behind the labelling page. Any thread may call it.

    Args:
        folder: The folder whose photos are shown.
        unlabelled: Its photos, and any others that have labels, named by their absolute paths.
        file: Where the labels are kept.
    """

    def __init__(self, folder: Path, unlabelled: Unlabelled, file: LabelFile) -> None:
        self.folder, self.unlabelled, self.file = folder, unlabelled, file
        self.features, self.known = unlabelled.photos.features, unlabelled.find_known()
        self.paths = [Path(name) for name in unlabelled.photos.names]
        # A page left open from another folder, or from before a photo changed, can't mislabel.
        pairs = enumerate(zip(self.paths, unlabelled.photos.hashes.tolist(), strict=True))
        self.ids = {row: digest(str(p), h) for row, (p, h) in pairs if p.is_relative_to(folder)}
        self.rows = {photo: row for row, photo in self.ids.items()}
        self.queue = [row for row in unlabelled.list_new().tolist() if row in self.ids]
        self.history: list[Labels] = []
        self._row_by_path = {path: row for row, path in enumerate(self.paths)}
        self._class_order = list(unlabelled.model.classes if unlabelled.model else ())
        # Two locks, so that saving a label never waits for a fit.
        self._saving, self._fitting = threading.RLock(), threading.Lock()
        self._latest: tuple[object, Fitted] | None = None

    @classmethod
    @isolated()
    def open(
        cls, folder: Path, file: LabelFile, model: Model | None, device: Device, **options: Any
    ) -> Self:
        """Embed a folder's photos. `options` are `fit`'s, for its names and its backbone."""
        home = folder.resolve()
        paths = [home / path.relative_to(folder) for path in image_files(folder)]
        if unlisted := [path for path in paths if not can_be_listed(path)]:
            warn(
                f"left out {counted(len(unlisted), 'photo')} that a manifest can't name, such as "
                f"{unlisted[0]}. Give each a plain name with its format's extension."
            )
        if not (paths := list(filter(can_be_listed, paths))):
            raise UserError(f"there are no images to label in {folder}.")
        warn_of_pages(paths)
        labelled = [path for path, row in file.read().items() if row["label"]]
        if gone := [path for path in labelled if not os.path.isfile(path)]:  # noqa: PTH113
            warn(
                f"{file.path} labels {counted(len(gone), 'missing photo')}, such as {gone[0]}. "
                "`fsl fit` will stop until you put them back, or delete their rows."
            )
        images = [(str(path), path) for path in sorted({*paths, *labelled} - {*gone})]
        return cls(home, Unlabelled.of(images, model, device, **options), file)

    def label(self, labels: Mapping[str, str | None]) -> None:
        """Label photos, by their ids, as one step that can be undone. None skips a photo."""
        if not labels.keys() <= self.rows.keys():
            raise UserError("the folder has no such photo now. Reload the page.")
        with self._saving:
            names = self._spell({name for name in labels.values() if name is not None})
            paths = {self.paths[self.rows[photo]]: name for photo, name in labels.items()}
            self._change({path: SKIP if n is None else names[n] for path, n in paths.items()})

    def rename(self, old: str, new: str) -> str:
        """Give all of a class's labelled photos another class. Return its name."""
        with self._saving:
            if self.unlabelled.model and old in self.unlabelled.model.classes:
                raise UserError(f'"{old}" is a class of the model or names that you started from.')
            if old not in self.list_classes():
                raise UserError(f'there is no class "{old}". Reload the page.')
            name = self._spell({new}, replaced=old)[new]
            if name not in self._class_order:
                self._class_order.insert(self._class_order.index(old), name)
            self._change({p: name for p, row in self.file.read().items() if row["label"] == old})
            return name

    def undo(self) -> list[int]:
        """Take back the last step. Return the rows of the folder's photos that it changed."""
        with self._saving:
            if not self.history:
                return []
            self.file.write(self.history[-1])
            rows = [self._row_by_path.get(path, -1) for path in self.history.pop()]
        return [row for row in rows if row in self.ids]

    def list_classes(self) -> list[str]:
        """List the classes in the order that they came, so that each keeps its key."""
        with self._saving:
            base = self.unlabelled.model.classes if self.unlabelled.model else ()
            used = dict.fromkeys([*base, *(row["label"] for row in self.file.read().values())])
            self._class_order = list(dict.fromkeys([*self._class_order, *used]))
            return [name for name in self._class_order if name in used and name != SKIP]

    def refit(self) -> Fitted:
        """Fit the model to the labels as they are now, unless that was done."""
        with self._fitting:
            with self._saving:
                listed = self.file.read()
            if not (self._latest and self._latest[0] is listed):
                rows = {
                    self._row_by_path[p]: r for p, r in listed.items() if p in self._row_by_path
                }
                labels = {row: cells["label"] for row, cells in rows.items()}
                try:
                    fitted = Fitted(
                        labels, self._fit({n: r for n, r in rows.items() if r["label"]})
                    )
                except UserError as error:  # labelling can go on without guesses
                    fitted = Fitted(labels, None, str(error))
                self._latest = listed, fitted
            return self._latest[1]

    def draw(self, row: int, side: int) -> Image.Image:
        """Decode a photo for the page, within `side` pixels."""
        preprocess = self.unlabelled.encoder.method.backbone.preprocess
        return make_thumbnail(self.paths[row], preprocess, side)

    def _fit(self, listed: Mapping[int, Mapping[str, str]]) -> Model | None:
        model, labels = self.unlabelled.model, {row: e["label"] for row, e in listed.items()}
        if labels and (model or len(set(labels.values())) > 1):
            model = self.unlabelled.learn(labels, (e.get("group", "") for e in listed.values()))
        return model if model and len(model.classes) > 1 else None

    def _change(self, labels: Labels) -> None:
        if labels:
            self.history.append(self.file.write(labels))

    def _spell(self, typed: set[str], replaced: str | None = None) -> dict[str, str]:
        """Find the class that each name means, whatever its case and spacing. Check new ones."""
        classes = [name for name in self.list_classes() if name != replaced]
        by_folded = {_tidy(name).casefold(): name for name in classes}
        names = {name: name for name in typed.intersection(classes)}
        for name in sorted(typed.difference(classes)):
            if not 0 < len(tidy := _tidy(name)) <= MAX_NAME_LENGTH or CONTROLS.search(tidy):
                raise UserError(f"a class's name needs 1 to {MAX_NAME_LENGTH} visible characters.")
            names[name] = by_folded.setdefault(tidy.casefold(), tidy)
        listed = {row["label"] for row in self.file.read().values()} - {SKIP, replaced or SKIP}
        if new := set(names.values()) - listed:
            check_classes(new, listed, self.paths[0])
        return names


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())
