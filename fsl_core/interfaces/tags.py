"""What kind of method a method is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tags:
    """A method's nature. Planning, evaluations, the contract tests and tables all read it here."""

    generalized: bool | None = None
    """It also classifies the seen classes. By default, if it defines `score_seen`."""
    transductive: bool = False
    """A query's scores may depend on the other queries, so it gets all of a task's at once."""
    trains_on_novel: bool = False
    """Its meta-training has the unseen classes' shots too, unless the stage says otherwise."""
    cacheable: bool = True
    """False if the backbone adapts to each task. `encode` then passes the images on."""
    scores_unknowns: bool | None = None
    """It tells queries of none of a task's classes. By default, if it defines `score_unknown`."""
