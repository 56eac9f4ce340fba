"""What `fsl fit` and `fsl add` say of the model that they made."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from fsl_core.classifier.effects import old_accuracy, resemblances
from fsl_core.classifier.fit import Fit
from fsl_core.console import warn
from fsl_core.errors import counted
from fsl_core.model.forecast import Forecast, list_seldom
from fsl_core.model.gallery import NO_GALLERY, Role
from fsl_core.model.model import Model

MAX_NAMED = 12


def fit_to_plain(found: Fit) -> dict[str, Any]:
    """Give a fit's figures as plain values, for JSON."""
    architecture = found.model.architecture
    return {
        "accuracy": found.accuracy,
        "accuracy_range": found.accuracy_range,
        "basis": found.basis,
        "seldom": found.forecast.seldom,
        "by_class": found.forecast.plain()["classes"],
        "forecasts": [vars(f) | {"harmonic_mean": f.harmonic_mean} for f in found.forecasts],
        "classes": found.model.classes,
        "backbone": architecture.backbone.name,
        "method": architecture.method.plain(),
    }


def describe_fit(found: Fit) -> Iterator[str]:
    """Yield lines on what to expect, up to the table of additions."""
    yield f"Backbone: {found.model.architecture.backbone.name}"
    yield from describe_forecast(found.forecast)
    if found.forecasts:
        yield f"What to expect from adding {counted(found.forecasts[0].ways, 'class')} like these:"


def describe_forecast(forecast: Forecast) -> Iterator[str]:
    """Yield lines on the mean recall to expect, and on the classes that are weak or untested."""
    classes, (low, high) = forecast.classes, forecast.range
    if forecast.mean_recall is None or len(classes) < 2:
        return
    yield (
        f"Held-out accuracy: {forecast.mean_recall:.1f}% among {len(classes)} classes, "
        "as the mean of their recalls"
    )
    yield f"Expect {low:.0f}% to {high:.0f}% on new photos, going by {forecast.basis}"
    yield from describe_seldom({name: classes[name].recall for name in forecast.seldom})
    if untested := [name for name, each in classes.items() if not each.tested or each.is_rough]:
        yield f"Too few photos that differ, for a forecast of their own: {_list_some(untested)}"


def describe_seldom(recalls: Mapping[str, Any]) -> Iterator[str]:
    """Yield a line that names these classes with their recalls, if there are any."""
    if recalls:
        named = [f"{name} ({recall:.0f}%)" for name, recall in recalls.items()]
        yield f"Seldom or never recognised: {_list_some(named)}"


def _list_some(items: list[str]) -> str:
    rest = f", and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return ", ".join(items[:MAX_NAMED]) + rest


def forecast_rows(found: Fit) -> Iterator[list[str]]:
    """Yield a header, and a row for each forecast."""
    yield ["images each", "new classes", "old classes lose", "harmonic mean"]
    for each in found.forecasts:
        loss = f"{each.old_before - each.old:.1f} points"
        yield [str(each.shots), f"{each.new:.1f}%", loss, f"{each.harmonic_mean:.1f}%"]


def describe_change(before: Model, after: Model) -> list[str]:
    """List what each class gained, what that costs the old classes, and what to expect now."""
    lines, similar = [], resemblances(before, after)
    had, has = (set(_list_learned(model)) for model in (before, after))
    gained = Counter(label for _, label in has - had)
    for name in filter(gained.get, after.classes):
        images = counted(gained[name], "image")
        if name in similar:
            guesses = ", ".join(f"{each.label} ({each.probability:.0%})" for each in similar[name])
            lines.append(f"Added {name} from {images}. It resembles {guesses}")
        else:
            lines.append(f"Gave {name} {images} more")
    if not after.gallery and gained.keys() & set(after.kept_seen_classes):
        warn(f"a known class only gains a second score, which can cost the others: {NO_GALLERY}")
    if lines or after.favour != before.favour:
        lines += _describe_loss(before, after)
    if emptied := sorted(set(before.classes) - set(after.classes)):
        lines.append(f"Removed, for having no photos left: {_list_some(emptied)}")
    return lines


def _list_learned(model: Model) -> list[tuple[int, str]]:
    return model.examples.in_role(Role.TRAINING if model.gallery else Role.SHOT).identify()


def _describe_loss(before: Model, after: Model) -> Iterator[str]:
    if not (old := old_accuracy(before, after)):
        yield "What the old classes lose is unknown: the model has no spare images of them."
        return
    yield (
        f"Old classes: {old.before:.1f}% before, {old.after:.1f}% after, "
        f"a {'loss' if old.before >= old.after else 'gain'} of {abs(old.before - old.after):.1f} "
        f"points on {counted(old.images, 'image')}"
    )
    if not after.gallery:
        yield from describe_seldom({name: old.recalls[name] for name in list_seldom(old.recalls)})
    if losers := ", ".join(f"{name} ({loss:.0f})" for name, loss in old.losers.items()):
        yield f"Most points are lost by {losers}"
