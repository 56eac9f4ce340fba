"""Classifying by names alone (Radford et al. 2021)."""

from typing import Any

from torch import Tensor

from fsl_core import Support, TextMethod, ops


class ZeroShot(TextMethod):
    """The cosine between an image and each class's name. Shots are ignored.

    A backbone such as CLIP or SigLIP was trained to put an image near its caption. So a class's
    name, set in a prompt such as "a photo of a dog", serves as that class's weights. Nothing is
    trained.

    Radford et al. 2021, "Learning Transferable Visual Models From Natural Language Supervision".
    https://arxiv.org/abs/2103.00020
    """

    name = "zero_shot"
    cite = (
        "Radford et al. 2021, Learning Transferable Visual Models From Natural Language Supervision"
    )
    stages = {}
    search_space = {}

    def adapt(self, support: Support) -> Any:
        return support.text

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return ops.unit(query) @ state.mT

    def score_seen(self, state: Any, query: Tensor) -> Tensor:
        return self.score(self.seen_text, query)
