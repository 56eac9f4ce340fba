"""One LaTeX table of a whole comparison, for a paper. It needs the package booktabs."""

from collections.abc import Sequence
from itertools import groupby

from fsl_core.evaluation.measurement import Description
from fsl_core.reporting.rows import Row
from fsl_core.reporting.table import with_interval

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # else `\\` would take them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}"}
)
LEGEND = (
    "Percent, ± the 95% interval over tasks (over draws, where there are several), with any seeds "
    "averaged first. Bold is the best mean among the rows that have the same data and marks."
)


def latex_table(rows: Sequence[Row], columns: Sequence[Description], notes: Sequence[str]) -> str:
    """A column for each metric, under its setting."""
    settings = list(dict.fromkeys(each.group for each in columns))
    columns = sorted(columns, key=lambda each: settings.index(each.group))
    above, rules, start = [""], [], 2
    for setting, own in groupby(each.group for each in columns):
        span = len(list(own))
        above.append(rf"\multicolumn{{{span}}}{{c}}{{{_text(setting)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    body = [
        [_text(label), *(_cell(own, rows, column) for column in columns)]
        for label, own in _lines(rows).items()
    ]
    lines = [
        rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
        *(r"\toprule", _line(above), " ".join(rules)),
        *(_line(["", *(_text(each.name) for each in columns)]), r"\midrule"),
        *map(_line, body),
        *(r"\bottomrule", r"\end{tabular}", ""),
        *(rf"{{\footnotesize {_text(note)}\par}}" for note in (LEGEND, *notes)),
    ]
    return "\n".join([*lines, ""])


def _lines(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """A variant that has a model for each setting, as `castle, shots=1` is, takes one line."""
    variants: dict[str, list[Row]] = {}
    for row in rows:
        name = " ".join([row.label.partition(", ")[0], *row.first.marks])
        variants.setdefault(name, []).append(row)
    lines: dict[str, list[Row]] = {}
    for name, own in variants.items():
        keys = [key for row in own for key in row.keys]
        is_one = len(own) > 1 and len(keys) == len(set(keys))
        lines |= {name: own} if is_one else {row.marked_label: [row] for row in own}
    return lines


def _cell(own: Sequence[Row], rows: Sequence[Row], column: Description) -> str:
    if not (row := next((each for each in own if column.key in each.keys), None)):
        return ""
    alike = (r for r in rows if column.key in r.keys and _league(r) == _league(row))
    means = [round(each.summary(column.key)["mean"], 2) for each in alike]
    value, best = row.summary(column.key), (max if column.higher_is_better else min)(means)
    text = _text(with_interval(value))
    return rf"\textbf{{{text}}}" if len(means) > 1 and round(value["mean"], 2) == best else text


def _league(row: Row) -> tuple[object, ...]:
    """Return what two rows must share for one to be called the better."""
    about = row.first.about
    # Not the fingerprint, which also changes with the size at which the images are read.
    return row.first.marks, about["smoke"], about["data"]["name"], about["data"]["splits"]


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _text(text: str) -> str:
    return text.translate(ESCAPES)
