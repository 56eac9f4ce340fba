"""GCR's sample synthesis (Li et al. 2019, 3.2), with the hallucinator of Wang et al. 2018."""

from dataclasses import replace

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from fsl_core import Options, Support

NOISE, HIDDEN = 64, 256


class SynthesisOptions(Options):
    augment: bool = True
    """Step 1: enlarge a novel class's shots, by hallucination and the stage's augmentation."""
    hallucinations: NonNegativeInt = 3
    """Hallucinated features for each shot."""
    mix: bool = True
    """Step 2: in training, represent a novel class by a random mixture of its samples."""
    most_mixed: PositiveInt | None = None
    """The most samples k_r in a mixture. Null is all, as in the paper; the released code has 4."""


class SampleSynthesis(nn.Module):
    """Episodic representations of novel classes."""

    fixed_noise: Tensor

    def __init__(self, options: SynthesisOptions, dim: int) -> None:
        super().__init__()
        self.options, self.copies = options, options.hallucinations if options.augment else 0
        if self.copies:
            last = nn.Linear(HIDDEN, dim, bias=False)
            nn.init.zeros_(last.weight)  # the hallucinator starts by copying the feature
            layers = nn.Linear(dim + NOISE, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU()
            self.hallucinator = nn.Sequential(*layers, last)
            self.register_buffer("fixed_noise", torch.randn(self.copies, NOISE))

    def forward(self, support: Support) -> Tensor:
        """[T,N,D]. At test the mean stands in for the mixture, whose expectation it is."""
        samples = self.enlarge(support)
        mixed = self.training and self.options.mix
        return mix(samples, self.options.most_mixed) if mixed else samples.mean()

    def enlarge(self, support: Support) -> Support:
        """Step 1: K shots → K (1 + hallucinations) samples. At test the noise is fixed."""
        if not self.copies:
            return support
        shots = support.features[:, :, :, None].expand(-1, -1, -1, self.copies, -1)
        noise = self.fixed_noise.expand(*shots.shape[:-1], NOISE)
        noise = torch.randn_like(noise) if self.training else noise
        imagined = shots + self.hallucinator(torch.cat([shots, noise], -1))
        return replace(
            support,
            features=torch.cat([support.features, imagined.flatten(2, 3)], 2),
            mask=torch.cat([support.mask, support.mask.repeat_interleave(self.copies, 2)], 2),
        )


def mix(samples: Support, most: int | None = None) -> Tensor:
    """Step 2, Eq. 3: Σ ν_i f_i / Σ ν_j over k_r random samples of each class: [T,N,D]."""
    order, nu, share = torch.rand(3, *samples.mask.shape, device=samples.mask.device)
    k_t = samples.mask.sum(2, keepdim=True).clamp(max=most or samples.mask.shape[2])
    k_r = ((1 - share[..., :1]) * k_t).ceil()
    chosen = order.masked_fill(~samples.mask, 2).argsort(2).argsort(2) < k_r
    weights: Tensor = (1 - nu) * chosen
    return ((weights / weights.sum(2, keepdim=True))[..., None] * samples.features).sum(2)
