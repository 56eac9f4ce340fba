"""The backbone interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator
from torch import Tensor, nn

from fsl_core.components.component import Component
from fsl_core.components.options import FilePath
from fsl_core.data.preprocess import Preprocess
from fsl_core.errors import UserError
from fsl_core.interfaces.lora import Lora

TEXT_BACKBONE = "google/siglip-base-patch16-224"
"""The backbone that is suggested where a text side is needed."""


class Backbone(Component, nn.Module, ABC):
    """A network from images to features. `forward` is all that a new one must define.

    The constructor builds the network, and loads no weights into it.

    Args:
        options: An instance of the class's `Options`.
        preprocess: How images are prepared, which gives their `size` and `channels`.

    Example:
        >>> class MeanColour(Backbone):
        ...     name = "mean_colour"
        ...
        ...     def forward(self, images):
        ...         return images.mean((2, 3))
        >>> MeanColour(MeanColour.Options(), Preprocess(size=32, channels=3)).dim
        3
    """

    kind = "backbone"
    takes_channels_last: ClassVar[bool] = True
    """False keeps its convolutions in the plain layout, which is slower."""

    class Options(Component.Options):
        weights: FilePath | tuple[FilePath, FilePath] | None = None
        """A safetensors or PyTorch checkpoint to start from, with its linear head if it has one.
        Of two files, the second has the method's own parts, such as a relation module."""
        lora: Lora | None = Field(default=None, exclude_if=lambda lora: lora is None)
        """An adapter, such as `{rank: 8}`, which stages then train in place of the backbone."""

        @field_validator("lora", mode="before")
        @classmethod
        def _ask_for_options(cls, value: Any) -> Any:
            if not isinstance(value, dict | Lora | None):
                raise ValueError("must be the adapter's options, such as {rank: 8}, or null.")
            return value

        @field_validator("weights", mode="wrap")
        @classmethod
        def _name_one_file_or_two(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
            try:
                return validate(value)
            except ValidationError:
                raise ValueError("must be a file, or two: [BACKBONE, METHOD_PARTS].") from None

    options: Options

    def __init__(self, options: Any, preprocess: Preprocess) -> None:
        super().__init__(options)
        self.preprocess = preprocess

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Compute one feature vector for each image.

        Args:
            images: Normalised images [B,C,H,W].

        Returns:
            Features [B,D].
        """

    def feature_map(self, images: Tensor) -> Tensor:
        """Compute local features, for methods that compare parts of images.

        Args:
            images: Normalised images [B,C,H,W].

        Returns:
            Maps [B,D,h,w]. By default, the feature vector as a 1×1 map.
        """
        return self.forward(images)[:, :, None, None]

    @property
    def has_text(self) -> bool:
        """Whether the backbone has a text side. By default, if it defines `encode_text`."""
        return type(self).encode_text is not Backbone.encode_text

    def encode_text(self, texts: Sequence[str]) -> Tensor:
        """Embed sentences in the space of the image features. Defining this gives a text side.

        Keep the text encoder out of the backbone's submodules, and load it when it is first
        needed: it is then neither trained, saved nor exported.

        Args:
            texts: Prompts, such as "a photo of a dog."

        Returns:
            Features [n,D], whose product with an image's unit features is highest for its own
            text. As for CLIP's cosines, 100 times that product should be about a logit.
        """
        raise UserError(
            f"the backbone {self.name} has no text side, so it can't read class names. Choose one "
            f"that has, such as {TEXT_BACKBONE}."
        )

    def save_text(self, folder: Path) -> None:
        """Write the text side into a model's folder, if it couldn't be found again otherwise.

        Args:
            folder: A folder that doesn't exist yet. By default it isn't made.
        """

    def open_text(self, folder: Path) -> None:
        """Note where `save_text` wrote the text side, without loading it.

        Args:
            folder: That folder, which may not exist.
        """

    def network(self) -> nn.Module:
        """Find the part of the backbone that a checkpoint is loaded into.

        Returns:
            The module whose tensors a checkpoint names. By default, the backbone itself.
        """
        return self

    def list_blocks(self) -> list[nn.Module]:
        """List the blocks that a stage's `last_blocks` counts.

        Returns:
            Modules, in the order in which they run. By default, the children of `network` that
            have parameters.
        """
        return [child for child in self.network().children() if list(child.parameters())]

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Convert a checkpoint's tensors to the names and shapes that `network` has.

        Args:
            weights: The checkpoint's tensors by name.

        Returns:
            The tensors to load. By default, those that were given.
        """
        return weights

    def load_pretrained(self) -> None:
        """Load published weights into the network, if the options ask for them."""

    @classmethod
    def is_pretrained(cls, options: Any) -> bool:
        """Tell whether the backbone starts from published weights.

        Args:
            options: The backbone's options.

        Returns:
            Whether they ask for such weights, which have most likely seen ImageNet.
        """
        return False

    @cached_property
    def dim(self) -> int:
        """The number of features D. It is measured, since networks don't state it reliably."""
        return int(self.output_shape(self.forward)[0])

    def blank_image(self) -> Tensor:
        """Make an input with which to try the network.

        Returns:
            Zeros [1,C,H,W], on the network's device.
        """
        channels, size = self.preprocess.channels, self.preprocess.size
        return next(self.parameters(), torch.empty(0)).new_zeros(1, channels, size, size)

    def output_shape(self, function: Any) -> torch.Size:
        """Measure what a function makes of one image, with the backbone in evaluation mode.

        Args:
            function: Takes normalised images [B,C,H,W], as `feature_map` does.

        Returns:
            The shape of its result, without the batch axis.

        Raises:
            UserError: The network can't take images of this size.
        """
        size, training = self.preprocess.size, self.training
        self.eval()
        try:
            with torch.no_grad():
                return torch.Size(function(self.blank_image()).shape[1:])
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"the backbone {self.name} can't take {size}×{size} images: {error}. "
                "Change preprocess.size."
            ) from error
        finally:
            self.train(training)
