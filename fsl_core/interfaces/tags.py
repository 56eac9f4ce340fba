"""What kind of method a method is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tags:
    """What kind of method a `Method` is, which it declares as `tags`.

    Planning, evaluations, the contract tests and the tables of results all read these.

    Example:
        >>> Tags(transductive=True).cacheable
        True
    """

    generalized: bool | None = None
    """The method also classifies the seen classes. By default, if it defines `score_seen`."""
    transductive: bool = False
    """A query's scores may depend on the other queries, so it gets all of a task's at once."""
    trains_on_novel: bool = False
    """Its meta-training has the unseen classes' shots too, unless the stage says otherwise."""
    cacheable: bool = True
    """False if the backbone adapts to each task. `encode` then passes the images on."""
    scores_unknowns: bool | None = None
    """The method detects queries of unknown classes. By default, if it defines `score_unknown`."""
    uses_names: bool = False
    """It reads its classes' names, in `support.names`, and so may be given tasks with no shots."""
