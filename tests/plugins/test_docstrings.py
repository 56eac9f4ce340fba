"""What every built-in method's docstring tells a reader from the field."""

import inspect
import re

import pytest

from fsl_core.components.registry import installed

BUILT_IN = [
    entry.component
    for kind in ("method", "synthesizer")
    for entry in installed().entries(kind)
    if entry.component.__module__.startswith("fsl_plugins.")
]
OUR_OWN = ("blend", "cosine_pretraining", "moment_pretraining", "whitened_means", "whitened_views")
PAPER = re.compile(
    r'(?P<authors>.+ \d{4}), "(?P<title>[^"]+)"\. '
    r"https://(arxiv\.org/abs/\d{4}\.\d{5}|papers\.nips\.cc/\S+|openreview\.net/\S+)( |$)"
)
each_built_in = pytest.mark.parametrize("component", BUILT_IN, ids=lambda each: each.name)


def paragraphs(component):
    return [" ".join(each.split()) for each in inspect.cleandoc(component.__doc__).split("\n\n")]


@each_built_in
def test_the_idea_is_three_sentences(component):
    idea = paragraphs(component)[1]
    assert len(re.findall(r"\.(?: |$)", idea)) == 3, idea


@each_built_in
def test_the_paper_has_its_title_and_link(component):
    source = paragraphs(component)[-1]
    if component.name in OUR_OWN:
        assert "is our own" in source
        return
    assert (paper := PAPER.match(source)), source
    if component.kind == "method":
        assert vars(component)["cite"] == f"{paper['authors']}, {paper['title']}"
