"""What `fsl fit` and `fsl add` say of the model that they made."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fsl_core.classifier.effects import old_accuracy, resemblances
from fsl_core.classifier.fit_features import Fit
from fsl_core.console import warn
from fsl_core.errors import counted
from fsl_core.model.gallery import NO_GALLERY
from fsl_core.model.model import Model


def fit_to_plain(found: Fit) -> dict[str, Any]:
    """Give a fit's figures as plain values, for JSON."""
    architecture = found.model.architecture
    return {
        "accuracy": found.accuracy,
        "accuracy_range": found.accuracy_range,
        "basis": found.basis,
        "forecasts": [vars(f) | {"harmonic_mean": f.harmonic_mean} for f in found.forecasts],
        "classes": found.model.classes,
        "backbone": architecture.backbone.name,
        "method": architecture.method.plain(),
    }


def describe_fit(found: Fit) -> Iterator[str]:
    """Yield lines on what was chosen and what to expect, up to the table of forecasts."""
    model, (low, high) = found.model, found.accuracy_range
    options = model.method.options.model_dump(exclude_defaults=True)
    changed = [f"{name}={value}" for name, value in options.items() if value is not None]
    yield f"Backbone: {model.architecture.backbone.name}"
    yield " ".join(["Method:", model.method.name, *changed])
    yield f"Held-out accuracy: {found.accuracy:.1f}% among {len(model.seen_classes)} classes"
    yield f"Expect {low:.0f}% to {high:.0f}% on new photos, going by {found.basis}"
    if model.added_classes:
        yield f"Added afterwards, for having few images: {', '.join(model.added_classes)}"
    if found.forecasts:
        yield f"What to expect, from adding {counted(found.forecasts[0].ways, 'held-out class')}:"


def forecast_rows(found: Fit) -> Iterator[list[str]]:
    """Yield a header, and a row for each forecast."""
    yield ["images each", "new classes", "old classes lose", "harmonic mean"]
    for each in found.forecasts:
        loss = f"{each.old_before - each.old:.1f} points"
        yield [str(each.shots), f"{each.new:.1f}%", loss, f"{each.harmonic_mean:.1f}%"]


def describe_change(before: Model, after: Model) -> list[str]:
    """List what each class gained, and what that costs the old classes."""
    lines, similar = [], resemblances(before, after)
    grown = [name for name, shots in after.shots.items() if shots is not before.shots.get(name)]
    for name in grown:
        images = counted(len(after.shots[name]) - len(before.shots.get(name, ())), "image")
        if name in similar:
            guesses = ", ".join(f"{each.label} ({each.probability:.0%})" for each in similar[name])
            lines.append(f"Added {name} from {images}. It resembles {guesses}")
        else:
            lines.append(f"Gave {name} {images} more")
    if before.gallery and after.gallery and after.method is not before.method:
        had, seen = set(before.gallery.identify()), set(after.seen_classes)
        new = (label for pixels, label in after.gallery.identify() if (pixels, label) not in had)
        gained = Counter(label for label in new if label in seen)
        lines += [f"Gave {name} {counted(count, 'image')} more" for name, count in gained.items()]
        lines.append("Fitted again on the gallery. `fsl test` measures what that gained")
        if not similar:
            return lines
    elif set(after.kept_seen_classes) & set(grown):
        warn(f"a known class only gains a second score, which can cost the others: {NO_GALLERY}")
    has_changed = lines or after.favour != before.favour
    return [*lines, *_describe_loss(before, after)] if has_changed else []


def _describe_loss(before: Model, after: Model) -> Iterator[str]:
    if not (old := old_accuracy(before, after)):
        yield "What the old classes lose is unknown: the model has no spare images of them."
        return
    yield (
        f"Old classes: {old.before:.1f}% before, {old.after:.1f}% after, "
        f"a loss of {old.before - old.after:.1f} points on {counted(old.images, 'image')}"
    )
    if losers := ", ".join(f"{name} ({loss:.0f})" for name, loss in old.losers.items()):
        yield f"Most points are lost by {losers}"
