"""The errors that are shown as a message, without a traceback."""

import difflib
import re
from collections.abc import Iterable

CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class UserError(Exception):
    """Mistakes that the user can put right. The command line shows them, and exits with 2.

    Args:
        problems: One sentence or a few for each: what is wrong, where, and what to do.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class RunError(Exception):
    """A failure of a valid run, such as a loss that diverged or a disk that filled up."""


class Diverged(RunError):
    """A loss or a score is NaN or infinite. `fsl tune` counts such a trial as a bad one."""


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Write a sentence that offers the nearest of `known`, or lists them where none is near."""
    names = sorted(known)
    if near := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {prefix}{near[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a name can't give a terminal orders."""
    return CONTROLS.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, in the plural if need be.

    Args:
        count: The number.
        noun: The noun in the singular.

    Returns:
        Such as `1 class` or `15 queries`.

    Example:
        >>> counted(2, "class")
        '2 classes'
    """
    if count == 1:
        return f"1 {noun}"
    if noun.endswith("ry"):
        return f"{count} {noun[:-1]}ies"
    return f"{count} {noun}{'es' if noun.endswith('s') else 's'}"
