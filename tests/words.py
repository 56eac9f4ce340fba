"""A backbone with a text side, for the images of `support.class_images`."""

import re

import torch
from torch.nn import functional as F

from fsl_core import Backbone
from support import class_images


class Words(Backbone):
    """Its features are coarse pixels, and a name's are those of the class that it names."""

    name = "words"

    def __init__(self, options, preprocess):
        super().__init__(options, preprocess)
        self.gain = torch.nn.Parameter(torch.ones(()))

    def forward(self, images):
        return self.gain * F.adaptive_avg_pool2d(images, 4).flatten(1)

    def encode_text(self, texts):
        names = [re.sub(r"^a photo of |\.$", "", text) for text in texts]
        means = torch.stack([torch.tensor(class_images(n, 20).mean(0)).byte() for n in names])
        # As with SigLIP, an image's cosine with its own name is about 0.1.
        images = self.preprocess.normalise(means.permute(0, 3, 1, 2) / 255)
        return 0.15 * F.normalize(F.adaptive_avg_pool2d(images, 4).flatten(1))
