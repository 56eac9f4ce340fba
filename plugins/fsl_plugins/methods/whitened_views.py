"""Our best classifier: centred cosine, whitened, on the mean of several views of each image."""

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Backbone, ClassCounts, Several, UserError, ops
from fsl_plugins.methods.centred_cosine import CentredCosine


class WhitenedViews(CentredCosine):
    """Cosine to class means, of features that are averaged over views, centred and whitened."""

    name = "whitened_views"

    class Options(CentredCosine.Options):
        zooms: Several[PositiveFloat] = Field([1.0], min_length=1)
        """Each gives a view: the whole image, at that many times the backbone's input size."""
        flip: bool = True
        """Also view each in a mirror. Turn it off where that changes the class, as with letters."""
        centring: float = Field(0.7, ge=0, le=1)
        """The part of the seen classes' mean that is subtracted."""
        whiten: bool = True
        """Also whiten by the seen classes' within-class covariance."""
        shrinkage: float = Field(0.9, gt=0, le=1)
        """How far that covariance is moved toward a multiple of the identity."""
        prior: NonNegativeFloat = 3.0
        """In images' worth: trust in a new mean along directions in which seen classes differ."""

    options: Options

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        try:
            backbone.output_shape(self.encode)
        except UserError as error:
            raise UserError(
                f"method.zooms: {backbone.name} can't take images at {options.zooms} times its "
                "input size. Set it to 1."
            ) from error

    def encode(self, images: Tensor) -> Tensor:
        """Each view's feature has unit length, so that none outweighs the others."""
        views = [_zoomed(images, zoom) for zoom in self.options.zooms]
        views += [view.flip(3) for view in views if self.options.flip]
        if len(views) == 1:  # plain features, which other methods may have left in the cache
            return super().encode(views[0])
        return torch.stack([ops.unit(self.backbone(view).float()) for view in views]).mean(0)


def _zoomed(images: Tensor, zoom: float) -> Tensor:
    size = round(images.shape[-1] * zoom)
    return images if zoom == 1 else F.interpolate(images, size, mode="bilinear")
