"""A method that compares images with the text features of its classes' names."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from pydantic import Field, field_validator
from torch import Tensor

from fsl_core.components.options import Several
from fsl_core.console import progress
from fsl_core.data.io.cache import limit
from fsl_core.data.io.cache_table import CacheTable
from fsl_core.files import digest
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.interfaces.tags import Tags
from fsl_core.interfaces.task import ClassCounts, Support
from fsl_core.ops import unit
from fsl_core.runtime import Runtime

TEXTS_AT_ONCE = 16
PROBE = "a photo of a cat on a table."
_encoded: WeakKeyDictionary[Backbone, dict[str, Tensor]] = WeakKeyDictionary()


class TextMethod(Method):
    """A method whose `support.text` and `self.seen_text` are the features of its classes' names.

    They come from the backbone's text side, such as SigLIP's, so that `ops.unit(query) @ text.mT`
    classifies with no image at all. Its support sets may therefore have no shots.

    Args:
        options: An instance of the class's `Options`.
        backbone: The method's own backbone, which has a text side.
        counts: The classes that the method is trained on, with their names.

    Example:
        >>> class ByName(TextMethod):
        ...     name = "by_name"
        ...     stages = {}
        ...
        ...     def adapt(self, support):
        ...         return support.text  # [T,N,D]
        ...
        ...     def score(self, state, query):
        ...         return ops.unit(query) @ state.mT
        >>> ByName.tags.uses_names
        True
    """

    tags = Tags(uses_names=True)

    class Options(Method.Options):
        prompts: Several[str] = Field(["a photo of {}."], min_length=1)
        """Sentences in which `{}` stands for a class's name. Their features are averaged."""

        @field_validator("prompts")
        @classmethod
        def _have_a_place(cls, prompts: list[str]) -> list[str]:
            if not all("{}" in each for each in prompts):
                raise ValueError('must each have {} for the name, as in "a photo of {}."')
            return prompts

    options: Options
    seen_text: Tensor
    """The text features of the seen classes' names [S,D]."""

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        cls.tags = replace(cls.tags, uses_names=True)

    def __init__(self, options: Any, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        # A saved model has these among its weights, and so opens without the text side.
        names, blank = counts.names[: counts.seen], torch.zeros(counts.seen, backbone.dim)
        self.register_buffer("seen_text", self.encode_names(names) if names else blank)

    def encode_names(self, names: Sequence[str]) -> Tensor:
        """Compute the text features of names, with the method's `prompts`. They are cached.

        Args:
            names: At least one class's readable name.

        Returns:
            Features [n,D] on the CPU: the mean over the prompts, as long as one prompt's.
        """
        texts = [prompt.replace("{}", name) for name in names for prompt in self.options.prompts]
        features = _encode_once(self.backbone, texts).unflatten(0, (len(names), -1))
        length: Tensor = features.norm(dim=-1).mean(1, keepdim=True)
        return unit(features.mean(1)) * length

    def with_names(self, support: Support, names: np.ndarray) -> Support:
        """Give a support set its classes' names, and their text features.

        Args:
            support: The shots of T tasks.
            names: Each class's readable name [T,N].

        Returns:
            The same shots, with `names` and `text`.
        """
        distinct, places = np.unique(names, return_inverse=True)
        text = self.encode_names(distinct.tolist())[torch.from_numpy(places.reshape(names.shape))]
        return replace(support, names=names, text=text.to(support.features))


def _encode_once(backbone: Backbone, texts: list[str]) -> Tensor:
    """Return features [n,D], from memory or from `FSL_CACHE` where they are already known."""
    known = _encoded.setdefault(backbone, {})

    def encode(some: list[str]) -> Tensor:
        with Runtime(torch.device("cpu")).inference():
            return backbone.encode_text(some).float().cpu()

    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        # As for images, the key is the encoder's behaviour.
        key = digest("text", backbone.name, encode([PROBE]).numpy().tobytes())
        with closing(CacheTable("features", key)) as table:
            for text in new if limit() else ():
                if found := table.get(digest(text).encode()):
                    known[text] = torch.frombuffer(bytearray(found), dtype=torch.float32)
            new = [text for text in new if text not in known]
            with progress("embedding names", len(new)) as advance:
                for start in range(0, len(new), TEXTS_AT_ONCE):
                    some = new[start : start + TEXTS_AT_ONCE]
                    known.update(zip(some, encode(some), strict=True))
                    advance(len(some))
            if new and limit():
                table.put({digest(t).encode(): known[t].numpy().tobytes() for t in new})
    return torch.stack([known[text] for text in texts])
