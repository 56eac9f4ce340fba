"""The training and validation photos of a fit or an addition, as rows for a gallery."""

from collections.abc import Sequence
from dataclasses import replace

from fsl_core.console import note, warn
from fsl_core.data.class_names import ClassNames
from fsl_core.data.split import Split
from fsl_core.errors import UserError, counted
from fsl_core.features.encoder import Encoder
from fsl_core.model.gallery import Gallery, Role
from fsl_core.model.photos import TO_VALIDATE, Photos, choose_split, embed_to_learn, read_photos
from fsl_core.model.training_copies import find_leaks


def read_validation(
    parts: dict[str, Split], given: Photos | None, classes: Sequence[str]
) -> Split | None:
    """Read the validation photos, with the spellings of `classes`, if any can be used."""
    if given is None and not len(parts.get("val", ())):
        return None
    val = choose_split(parts if given is None else read_photos(given), TO_VALIDATE)
    val = replace(val, classes=tuple(map(ClassNames(classes).spelling, val.classes)))
    if not (strangers := sorted(set(val.classes) - set(classes))):
        return val
    amount = counted(len(strangers), "class")
    lacks = f'{val.origin} has {amount} that training lacks, such as "{strangers[0]}"'
    if given is not None and len(strangers) == len(val.classes):
        raise UserError(f"{lacks}, and no other. Validation photos are of the training classes.")
    warn(f"{lacks}. Their photos aren't used.")
    return val if len(strangers) < len(val.classes) else None


def embed_examples(train: Split, val: Split | None, encoder: Encoder) -> Gallery:
    """Embed training and validation photos, each with its group and its role."""
    splits = [train, val] if val else [train]
    training, *others = map(attach_groups, embed_to_learn(splits, encoder), splits)
    if not val:
        return training
    if (leaks := find_leaks(others[0], training)).all():
        raise UserError(
            f"every validation photo in {val.origin} is a copy of a training photo, or of the "
            "same group as one. Give other photos, or the training photos alone, which are then "
            "measured by cross-validation."
        )
    if count := int(leaks.sum()):
        photos = counted(count, "validation photo")
        note(f"left out {photos} that the training photos have too, or whose group they have")
    return training.joined(others[0].with_role(Role.HELD_OUT))


def attach_groups(embedded: Gallery, photos: Split) -> Gallery:
    """Give embedded photos the groups that their manifest named."""
    return embedded.with_groups(map(photos.source.group, photos.rows.tolist()))


def note_repeats(old: Gallery, new: Gallery) -> None:
    """Tell the user which of the `new` training photos a model with the `old` ones already has."""
    had = set(old.where(old.roles != Role.HELD_OUT).identify())
    photos = set(new.in_role(Role.TRAINING).identify())
    if repeats := len(photos & had):
        note(f"skipped {counted(repeats, 'image')} that the model already has")
    hashes = {pixels for pixels, _ in photos}
    if moved := sum(pixels in hashes for pixels, _ in had - photos):
        note(f"moved {counted(moved, 'image')} that the model had under another label")
