"""docs/results.md: the template's prose, round tables of measured and published figures."""

from itertools import chain
from typing import Any

import measured
import yaml
from jinja2 import Environment, StrictUndefined
from measured import is_of

PAGE = measured.FOLDER.parent / "docs" / "results.md"
NOT_RUN = "–"


def render() -> str:
    environment = Environment(undefined=StrictUndefined, keep_trailing_newline=True)
    template = environment.from_string((measured.FOLDER / "page.md.jinja").read_text("utf-8"))
    return template.render(table=table, joined=joined, gains=gains, mean=mean)


def layouts() -> dict[str, Any]:
    """By sweep: its table's `columns`, its `rows` with any published figures, and any `quoted`."""
    return dict(yaml.safe_load((measured.FOLDER / "tables.yaml").read_text("utf-8")))


def table(title: str) -> str:
    """Ours beside the published figures and, under a sweep's main table, how ours were made."""
    layout, lines, missing = layouts()[title], [], {}
    rows, columns = measured.load(sweep := layout.get("sweep", title)), layout["columns"]
    for name, published in layout["rows"].items():
        if not any(is_of(row["label"], name) for row in rows):
            missing[name] = published
            continue
        pairs = zip(columns.values(), published or [None] * len(columns), strict=True)
        lines.append([f"`{name}`", *(_cell(find(rows, name, key), paper) for key, paper in pairs)])
    for name, published in layout.get("quoted", {}).items():
        lines.append([name, *("" if each is None else f"({each})" for each in published)])
    if not rows:
        order = f" as {' / '.join(columns)}" * any(missing.values())
        return f"{_not_run(missing, order)} The command is `fsl sweep {sweep}`."
    parts = [_markdown(["", *columns], lines), missing and _not_run(missing)]
    return "\n\n".join(filter(None, [*parts, sweep == title and _method(rows)]))


def joined(sweeps: dict[str, str]) -> str:
    """One table of several sweeps that have the same rows, each under the name given for it."""
    rows, every = {name: measured.load(sweep) for name, sweep in sweeps.items()}, layouts()
    columns = {
        f"{name}, {title}": (rows[name], key)
        for name, sweep in sweeps.items()
        for title, key in every[sweep]["columns"].items()
    }
    lines = [
        [f"`{row}`", *(_cell(find(own, row, key), None) for own, key in columns.values())]
        for row in every[next(iter(sweeps.values()))]["rows"]
    ]
    return f"{_markdown(['', *columns], lines)}\n\n{_method([*chain(*rows.values())])}"


def gains(sweep: str, first: str, *rivals: str) -> str:
    """The sweep's `first` row minus each of `rivals`, with the paired interval."""
    layout, rows = layouts()[sweep], measured.load(sweep)

    def gain(rival: str, key: str) -> str:
        found = find(rows, rival, key) or {}
        if not is_of(found.get("against", ""), first):
            return NOT_RUN
        return f"{-found['diff']:+.2f} ± {found['diff_ci95']:.2f}"

    lines = [[f"`{r}`", *(gain(r, key) for key in layout["columns"].values())] for r in rivals]
    return _markdown([f"`{first}` minus", *layout["columns"]], lines)


def mean(sweep: str, name: str, key: str) -> str:
    """One figure, for use in a sentence or in a table of figures from several sweeps."""
    found = find(measured.load(sweep), name, key)
    return f"{found['mean']:.1f}" if found else NOT_RUN


def find(rows: measured.Rows, name: str, key: str) -> dict[str, Any] | None:
    """A variant may have a run for each shot count, but only one of them has `key`."""
    found = [r["metrics"][key] for r in rows if is_of(r["label"], name) and key in r["metrics"]]
    if len(found) > 1:
        raise ValueError(f"{len(found)} runs of {name} have {key}")
    return found[0] if found else None


def _cell(ours: dict[str, Any] | None, published: float | None) -> str:
    digits = 2 if ours and 0 < ours["ci95"] < 0.05 else 1
    text = f"{ours['mean']:.{digits}f} ± {ours['ci95']:.{digits}f}" if ours else NOT_RUN
    text += f", sd {ours['seed_sd']:.1f}" if ours and "seed_sd" in ours else ""
    return text if published is None else f"{text} ({published})"


def _not_run(published: dict[str, list[float | None] | None], order: str = "") -> str:
    def named(name: str) -> str:
        figures = " / ".join(str(NOT_RUN if f is None else f) for f in published[name] or ())
        return f"`{name}`" + f" ({figures})" * bool(figures)

    about = f", with the published figures{order}" * any(published.values())
    return f"**Not run**{about}: {', '.join(map(named, published))}."


def _method(rows: measured.Rows) -> str:
    if not rows:
        return "**Not run.**"
    commands = "\n".join(measured.distinct(rows, "command"))
    seeds = sorted({seed for row in rows for seed in row["seeds"]})
    facts = [
        f"Hardware: {'; '.join(measured.distinct(rows, 'hardware'))}.",
        f"Seeds: {', '.join(map(str, seeds))}.",
        f"Tasks: {_counts(rows, 'tasks')}.",
    ]
    if max(measured.distinct(rows, "draws")) > 1:
        facts.append(f"Draws of the shots: {_counts(rows, 'draws')}.")
    return f"```sh\n{commands}\n```\n\n{' '.join(facts)}"


def _counts(rows: measured.Rows, fact: str) -> str:
    """The first row's, and then each other count with the variants that have it."""
    usual, *others = measured.distinct(rows, fact)
    texts = [f"{usual:,}"]
    for count in others:
        names = dict.fromkeys(r["label"].partition(", ")[0] for r in rows if r[fact] == count)
        texts.append(f"{count:,} for {', '.join(f'`{name}`' for name in names)}")
    return "; ".join(texts)


def _markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))
