"""Losses that ask for the right kind of detail rather than the right pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drcn_engine.imaging import halve, warp
from drcn_engine.network.blocks import conv, join
from drcn_engine.network.level import squash


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """(B,) means of (B, C, H, W) values under a (B, 1, H, W) mask."""
    return (values * mask).mean(1).sum((1, 2)) / (mask.sum((1, 2, 3)) + 1)


def change_along(pairs: Tensor, flow: Tensor) -> Tensor:
    """(B, C, H, W): how (2B, C, H, W) pairs of frames change, along the flow from the first of each to the second."""
    return warp(pairs[1::2], flow) - pairs[::2]


def strength_loss(band: Tensor, truth: Tensor, hole: Tensor) -> Tensor:
    """Detail should be as strong as the truth's, in luma and in chroma, over the crop and in each part of it."""

    def amplitudes(image: Tensor) -> Tensor:
        luma = image.mean(1, keepdim=True)
        return torch.cat([luma.abs(), (image - luma).abs().mean(1, keepdim=True)], 1) * hole

    ours, theirs, share = amplitudes(band), amplitudes(truth), hole
    loss = band.new_zeros(())
    for size, weight in ((min(4, band.shape[2]), 0.4), (1, 0.6)):
        ours, theirs, share = (F.adaptive_avg_pool2d(field, size) for field in (ours, theirs, share))
        floor = 7e-4 * share + 1e-7
        luma, chroma = (((ours + floor) / (theirs + floor)).log().abs() * share).sum((2, 3)).unbind(1)
        loss = loss + weight * ((0.7 * luma + 0.3 * chroma) / (share.sum((1, 2, 3)) + 1e-6)).mean()
    return loss


def distribution_loss(band: Tensor, truth: Tensor, hole: Tensor, directions: Tensor) -> Tensor:
    """The sliced Wasserstein distance between 3x3 patches in the hole, relative to their size.

    `directions` is (N, 3, 3, 3): the slices.
    """
    ours, theirs = (F.conv2d(image * hole, directions, stride=3).flatten(2).sort().values for image in (band, truth))
    return (
        (ours - theirs).abs().mean((1, 2)) / (theirs.abs().mean((1, 2)) + 1e-3 * hole.mean((1, 2, 3)) + 1e-6)
    ).mean()


class Discriminator(nn.Module):
    """Tells filled high bands from real ones, patch by patch, at any level."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(12, 16), conv(16, 32, stride=2), nn.Conv2d(32, 1, 3, padding=1))

    def scores(self, band: Tensor, *, frozen: bool = False) -> Tensor:
        patches = join(F.pixel_unshuffle(squash(band * 2) * 3, 2))
        weights = {name: p.detach() if frozen else p for name, p in self.body.named_parameters()}
        scores: Tensor = torch.func.functional_call(self.body, weights, (patches,))
        return scores

    def forward(self, band: Tensor, truth: Tensor, hole: Tensor) -> tuple[Tensor, Tensor]:
        """The hinge losses of the filler and of the discriminator. Each one's gradient reaches only its own side."""
        filled, where = torch.lerp(truth, band, hole), halve(halve(hole))
        real, fake = self.scores(torch.cat([truth, filled.detach()])).chunk(2)
        fooling = masked_mean((1 - self.scores(filled, frozen=True)).relu(), where).mean()
        return fooling, masked_mean((1 - real).relu() + (1 + fake).relu(), where).mean()
