"""What `fsl fit` and `fsl add` say of the model that they made."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from fsl_core.classifier.effects import old_accuracy, resemblances
from fsl_core.classifier.fit import Fit
from fsl_core.console import warn
from fsl_core.errors import counted
from fsl_core.model.folds import NAMED_HEAD
from fsl_core.model.forecast import Forecast, list_seldom
from fsl_core.model.gallery import NO_GALLERY, Role
from fsl_core.model.model import Model

MAX_NAMED, LITTLE_TRUST = 12, 0.5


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
        "by_name_alone": found.forecast.unphotographed,
        "backbone": architecture.backbone.name,
        "backbones": found.backbones,
        "method": architecture.method.plain(),
    }


def describe_fit(found: Fit) -> Iterator[str]:
    """Yield lines on what to expect, up to the table of additions."""
    yield f"Backbone: {found.model.architecture.backbone.name}"
    if compared := [f"{name} ({recall:.1f}%)" for name, recall in found.backbones.items()]:
        yield f"Chosen by held-out accuracy, on the same photos: {', '.join(compared)}"
    yield from describe_forecast(found.forecast)
    yield from describe_names(found.model)
    if found.forecasts:
        yield f"What to expect from adding {counted(found.forecasts[0].ways, 'class')} like these:"


def describe_forecast(forecast: Forecast) -> Iterator[str]:
    """Yield lines on the mean recall to expect, and on the classes that are weak or untested."""
    classes, (low, high) = forecast.classes, forecast.range
    if len(named := forecast.unphotographed) == len(classes):
        yield "With no photos there is no forecast. `fsl test` measures the model on labelled ones"
    elif named:
        yield f"No forecast for the classes that have only a name: {_list_some(named)}"
    if forecast.mean_recall is None or len(classes) < 2:
        return
    whose = (
        f"the recalls of the {len(classes) - len(named)} with photos" if named else "their recalls"
    )
    yield (
        f"Held-out accuracy: {forecast.mean_recall:.1f}% among {len(classes)} classes, "
        f"as the mean of {whose}"
    )
    yield f"Expect {low:.0f}% to {high:.0f}% on new photos, going by {forecast.basis}"
    yield from describe_seldom({name: classes[name].recall for name in forecast.seldom})
    if untested := [n for n, e in classes.items() if e.images and (e.is_rough or not e.tested)]:
        yield f"Too few photos that differ, for a forecast of their own: {_list_some(untested)}"


def describe_names(model: Model) -> Iterator[str]:
    """Yield lines on what the names count for beside the photos, in a fitted model of both."""
    forecast, method = model.forecast, model.architecture.method
    if method.name == NAMED_HEAD and forecast and any(e.images for e in forecast.classes.values()):
        head: Any = model.method
        trust = zip(model.seen_classes, head.seen_trust[0].tolist(), strict=True)
        yield f"The names have a weight of {method.options.weight:.2g} beside the photos"
        if unfit := [name for name, each in trust if each < LITTLE_TRUST]:
            yield f"Names that say little of their photos, and hardly count: {_list_some(unfit)}"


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
    named = [n for n in after.classes if n not in before.classes and n not in gained]
    if named:
        lines.append(f"Added by name alone: {_list_some(named)}")
    if not after.is_refitted and gained.keys() & set(after.kept_seen_classes):
        warn(f"a known class only gains a second score, which can cost the others: {NO_GALLERY}")
    if lines or after.favour != before.favour:
        lines += _describe_loss(before, after)
    if emptied := sorted(set(before.classes) - set(after.classes)):
        lines.append(f"Removed, for having no photos left: {_list_some(emptied)}")
    return lines


def _list_learned(model: Model) -> list[tuple[int, str]]:
    role = Role.TRAINING if model.is_refitted else Role.SHOT
    return model.examples.in_role(role).photos.identify()


def _describe_loss(before: Model, after: Model) -> Iterator[str]:
    if not (old := old_accuracy(before, after)):
        yield "What the old classes lose is unknown: the model has no spare images of them."
        return
    yield (
        f"Old classes: {old.before:.1f}% before, {old.after:.1f}% after, "
        f"a {'loss' if old.before >= old.after else 'gain'} of {abs(old.before - old.after):.1f} "
        f"points on {counted(old.images, 'image')}"
    )
    if not after.is_refitted:
        yield from describe_seldom({name: old.recalls[name] for name in list_seldom(old.recalls)})
    if losers := ", ".join(f"{name} ({loss:.0f})" for name, loss in old.losers.items()):
        yield f"Most points are lost by {losers}"
