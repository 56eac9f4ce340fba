"""A backbone's low-rank adapter, as a recipe describes it."""

from pydantic import Field, PositiveFloat, PositiveInt

from fsl_core.components.options import Options, Several


class Lora(Options):
    """Low-rank updates to a backbone's linear layers, which are trained in place of its weights.

    Hu et al. 2022, "LoRA: Low-Rank Adaptation of Large Language Models".
    https://arxiv.org/abs/2106.09685
    """

    rank: PositiveInt = 8
    """The rank r of each layer's update."""
    alpha: PositiveFloat = 16.0
    """The update is multiplied by alpha / rank."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Of the update's input, in training."""
    targets: Several[str] = []
    """Parts of the layers' dotted names, such as `qkv` or `blocks.11`. By default, every layer."""
    revision: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """The commit of the base model on the Hub. It is filled in, so that a run opens on the same."""
