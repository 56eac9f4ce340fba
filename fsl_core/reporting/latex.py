"""One LaTeX table of a whole comparison, for a paper. It needs the package booktabs."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fsl_core.reporting.formats import Bold, Table

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # else `\\` would take them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}", "¶": r"\P{}"}
)


def latex_table(table: Table, notes: Sequence[str]) -> str:
    """Write a table whose headings have a line for each level, such as the data set's."""
    headings = [name.split("\n") for name in table.header]
    depth = max(map(len, headings))
    headings = [[""] * (depth - len(each)) + each for each in headings]
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}", r"\toprule"]
    for level in range(1, depth):
        lines += _span([each[:level] for each in headings])
    lines += [_line([_text(each[-1]) for each in headings]), r"\midrule"]
    lines += (_line([_text(cell) for cell in row]) for row in table.rows)
    lines += [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join([*lines, *(rf"{{\footnotesize {_text(note)}\par}}" for note in notes), ""])


def _span(headings: list[list[str]]) -> Iterator[str]:
    """Yield a line of headings, each over all its neighbouring columns, and then their rules."""
    cells, rules, start = [], [], 1
    for (*_, name), own in groupby(headings):
        span = len(list(own))
        if name:
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_text(name)}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        else:
            cells += [""] * span
        start += span
    yield _line(cells)
    yield " ".join(rules)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _text(text: str) -> str:
    escaped = text.translate(ESCAPES)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped
