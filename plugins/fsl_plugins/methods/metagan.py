"""After MetaGAN (Zhang et al. 2018), on a relation network. See docs/reference/methods.md."""

import math
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from fsl_core import Backbone, Batch, ClassCounts, Method, ops
from fsl_plugins.methods.relationnet import RelationNet

NOISE, TASK_WIDTH, FIRST_SIDE = 100, 128, 7


class MetaGan(RelationNet):
    """The classifier also tells its task's images from generated ones, whose logit is 0.

    A generator makes images that resemble a task's shots. The classifier gets a further class for
    those fakes. Telling them from real images is meant to sharpen its boundaries between the real
    classes.

    Zhang et al. 2018, "MetaGAN: An Adversarial Approach to Few-Shot Learning".
    https://papers.nips.cc/paper/7504-metagan-an-adversarial-approach-to-few-shot-learning
    Only summaries of the paper were checked, so details may differ.
    """

    name = "metagan"
    cite = "Zhang et al. 2018, MetaGAN: An Adversarial Approach to Few-Shot Learning"
    search_space = Method.search_space | {
        "method.fake_weight": {"low": 0.1, "high": 10, "log": True},
    }

    class Options(RelationNet.Options):
        loss: Literal["cross_entropy"] = "cross_entropy"
        """The fakes are one more class of its softmax, so it has no other."""
        generator_width: PositiveInt = 32
        """Channels in the generator and in its encoder of the task."""
        fakes: PositiveInt = 16
        """How many fake images are generated for each task."""
        fake_weight: NonNegativeFloat = 1.0
        """The weight of the classifier's loss on the fake images."""

    def __init__(self, options: Options, backbone: Backbone, counts: ClassCounts) -> None:
        super().__init__(options, backbone, counts)
        self.fakes, self.fake_weight = options.fakes, options.fake_weight
        preprocess = backbone.preprocess
        self.generator = Generator(preprocess.channels, preprocess.size, options.generator_width)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """P(real) = sigmoid(logsumexp of the N logits). Each player descends only its own loss."""
        state = self.adapt(batch.support)
        real = F.pad(self.score(state, batch.query), (0, 1))
        fakes = self.generator(batch.support_images.flatten(1, 2), batch.support.mask, self.fakes)
        images = self.backbone.preprocess.normalise(fakes.flatten(0, 1)).view_as(fakes)
        realness = self._logits_of_fakes(state, batch, images).logsumexp(2)
        generator = list(self.generator.parameters())
        classifier = [each for each in self.parameters() if all(each is not g for g in generator)]
        caught = self.fake_weight * F.softplus(realness).mean()
        return {
            "classifier": ops.confined(ops.cross_entropy(real, batch.targets) + caught, classifier),
            "generator": ops.confined(F.softplus(-realness).mean(), generator),
        }

    def _logits_of_fakes(self, state: Tensor, batch: Batch, images: Tensor) -> Tensor:
        """Batch norm treats them as a batch of their own, and keeps no statistics of them."""
        norms = [each for each in self.modules() if getattr(each, "track_running_stats", False)]
        _track(norms, False)
        logits = self.score(state, batch.encode(images))
        _track(norms, True)
        return logits


class Generator(nn.Module):
    """Images from noise and the mean embedding of a task's shots."""

    def __init__(self, channels: int, size: int, width: int) -> None:
        super().__init__()
        doublings = max(math.ceil(math.log2(size / FIRST_SIDE)), 0)
        side = math.ceil(size / 2**doublings)
        self.embed = nn.Sequential(
            *_block(channels, width, stride=2),
            *_block(width, width, stride=2),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(4 * width, TASK_WIDTH),
        )
        self.draw = nn.Sequential(
            nn.Linear(NOISE + TASK_WIDTH, width * side**2), nn.Unflatten(1, (width, side, side))
        )
        for left in reversed(range(doublings)):
            self.draw.extend([*_block(width, width), nn.Upsample(math.ceil(size / 2**left))])
        self.draw.extend([nn.Conv2d(width, channels, 3, padding=1), nn.Sigmoid()])

    def forward(self, shots: Tensor, mask: Tensor, count: int) -> Tensor:
        """Shots [T,NK,C,H,W] with their `mask` [T,N,K] → [T,count,C,H,W] in [0, 1]."""
        embedded = self.embed(shots.flatten(0, 1)).unflatten(0, shots.shape[:2])
        shares = mask.flatten(1) / mask.sum((1, 2))[:, None]
        task = (embedded * shares[..., None]).sum(1, keepdim=True).expand(-1, count, -1)
        codes = torch.cat([task, torch.randn(*task.shape[:2], NOISE, device=task.device)], 2)
        images: Tensor = self.draw(codes.flatten(0, 1)).unflatten(0, task.shape[:2])
        return images


def _track(norms: list[Any], running_stats: bool) -> None:
    for norm in norms:
        norm.track_running_stats = running_stats


def _block(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.GroupNorm(1, outputs), nn.LeakyReLU(0.2)]
