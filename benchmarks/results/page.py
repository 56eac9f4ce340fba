"""docs/results.md: the template's prose, round tables of measured and published figures."""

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
    return template.render(table=table, gains=gains, mean=mean)


def layouts() -> dict[str, Any]:
    """By sweep: its table's `columns`, and its `rows` with any published figures."""
    return dict(yaml.safe_load((measured.FOLDER / "tables.yaml").read_text("utf-8")))


def table(title: str) -> str:
    """Ours beside the published figures and, under a sweep's main table, how ours were made."""
    layout, lines = layouts()[title], []
    rows = measured.load(layout.get("sweep", title))
    for name, published in layout["rows"].items():
        pairs = zip(
            layout["columns"].values(), published or [None] * len(layout["columns"]), strict=True
        )
        lines.append([f"`{name}`", *(_cell(find(rows, name, key), paper) for key, paper in pairs)])
    missing = [name for name in layout["rows"] if not any(is_of(r["label"], name) for r in rows)]
    figures = _markdown(["", *layout["columns"]], lines)
    return figures if "sweep" in layout else f"{figures}\n\n{_method(title, rows, missing)}"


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


def _method(sweep: str, rows: measured.Rows, missing: list[str]) -> str:
    if not rows:
        return f"**Not run.** The command is `fsl sweep {sweep}`."
    commands = "\n".join(measured.distinct(rows, "command"))
    seeds = sorted({seed for row in rows for seed in row["seeds"]})
    facts = [
        f"Hardware: {'; '.join(measured.distinct(rows, 'hardware'))}.",
        f"Seeds: {', '.join(map(str, seeds))}.",
        f"Tasks: {_counts(rows, 'tasks')}.",
    ]
    if max(measured.distinct(rows, "draws")) > 1:
        facts.append(f"Draws of the shots: {_counts(rows, 'draws')}.")
    if missing:
        facts.append(f"**Not run:** {', '.join(f'`{name}`' for name in missing)}.")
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
