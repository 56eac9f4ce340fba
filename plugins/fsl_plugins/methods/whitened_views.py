"""Our best classifier: centred cosine, whitened, on the mean of several views of each image."""

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from fsl_core import Several, UserError, ops
from fsl_plugins.methods.centred_cosine import CentredCosine
from fsl_plugins.methods.common.moments import moments

MAX_CHANNELS = 128
"""The most channels in a map whose covariance is used. Whitening that takes 8,384² numbers."""


class WhitenedViews(CentredCosine):
    """Cosine to class means, of features that are averaged over views, centred and whitened.

    An image's feature is the mean over its mirrored and zoomed views, whose errors partly cancel.
    Features are centred, and whitened a little by the seen classes' within-class covariance. A new
    class's mean is shrunk toward the directions in which seen classes differ, and scores by cosine.

    This method is our own, and builds on `centred_cosine`.
    """

    name = "whitened_views"
    search_space = {
        "method.centring": {"low": 0, "high": 1},
        "method.shrinkage": {"low": 0.1, "high": 1},
        "method.prior": {"low": 0.3, "high": 30, "log": True},
        "method.boost": {"low": 0.9, "high": 1.4},
    }

    class Options(CentredCosine.Options):
        zooms: Several[PositiveFloat] = Field([1.0], min_length=1)
        """Test-time scales: each is a view of the whole image, at that times the input size."""
        flip: bool = True
        """Add each view's horizontal flip. Turn it off if that changes the class, as in letters."""
        upside_down: bool = False
        """Join the feature of the image turned by 180°, for a backbone that was trained on such."""
        centring: float = Field(0.7, ge=0, le=1)
        """The fraction of the seen classes' mean feature that is subtracted from each feature."""
        whiten: bool = True
        """Whiten the features by the seen classes' within-class covariance."""
        shrinkage: float = Field(0.9, gt=0, le=1)
        """How far the whitening's covariance is shrunk toward a multiple of the identity."""
        prior: NonNegativeFloat = 3.0
        """The strength, in images, of a Gaussian prior on new class means. 0 turns it off."""
        covariance: NonNegativeFloat = 0.0
        """For a narrow backbone, the weight of covariance-pooled features beside the mean ones."""
        boost: PositiveFloat = 1.0
        """A factor on the new classes' cosines, which a mean of few shots makes too low."""

    options: Options

    def encode(self, images: Tensor) -> Tensor:
        upright = self._average_views(images)
        if not self.options.upside_down:
            return upright
        # Not averaged, since the backbone has learned to tell the two apart.
        return torch.cat([upright, self._average_views(images.flip(2, 3))], 1)

    def score(self, state: Tensor, query: Tensor) -> Tensor:
        return self.options.boost * super().score(state, query)

    def score_seen(self, state: Tensor, query: Tensor) -> Tensor:
        return super().score(self.seen_means, query)

    def _average_views(self, images: Tensor) -> Tensor:
        """Each view's feature has unit length, so that none outweighs the others."""
        views = [_zoomed(images, zoom) for zoom in self.options.zooms]
        if self.options.flip:
            views += [view.flip(3) for view in views]
        if len(views) == 1 and not self.options.covariance:
            return super().encode(views[0])  # which other methods may have left in the cache
        return torch.stack([ops.unit(self._feature(view)) for view in views]).mean(0)

    def _feature(self, view: Tensor) -> Tensor:
        if not self.options.covariance:
            feature: Tensor = self.backbone(view)
            return feature.float()
        mean, covariance = moments(self.backbone.feature_map(view))
        return torch.cat([ops.unit(mean), self.options.covariance * ops.unit(covariance)], 1)

    def _width(self) -> int:
        backbone, options = self.backbone, self.options
        if options.covariance:
            channels, *sides = backbone.output_shape(backbone.feature_map)
            if sides == [1, 1] or channels > MAX_CHANNELS:
                raise UserError(
                    f"method.covariance needs a feature map of several places and at most "
                    f"{MAX_CHANNELS} channels, and {backbone.name}'s is {[channels, *sides]}. "
                    "Set it to 0."
                )
        try:
            return backbone.output_shape(self.encode)[0]
        except UserError as error:
            raise UserError(
                f"method.zooms: {backbone.name} can't take images at {options.zooms} times its "
                "input size. Set it to 1."
            ) from error


def _zoomed(images: Tensor, zoom: float) -> Tensor:
    size = round(images.shape[-1] * zoom)
    return images if zoom == 1 else F.interpolate(images, size, mode="bilinear")
