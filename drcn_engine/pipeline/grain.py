"""Measure the plate's grain, and give it back to a fill, fresh in every frame.

Grain is measured as what changes between aligned frames, so texture is not mistaken for it.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drcn_engine.imaging import blur, constant, double, gradients, halve, size_of
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.memo import Entry
from drcn_engine.pipeline.shot_motion import ShotMotion

BLOCK = 12
SIDE = 4 * BLOCK
BOXES = 24
KNOTS = 4
RESAMPLED = 1.1  # makes up for the fine power that sampling between pixels loses
QUIET = 0.1  # the share of blocks that are taken to hold grain and no motion
SHEET = 32 * BLOCK  # the side of the seamless sheet from which each frame's grain is cut


@constant
def _hartley(device: torch.device) -> Tensor:
    more, less = (3**0.5 - 1) / 2, -(3**0.5 + 1) / 2
    return torch.tensor([[1, 1, 1], [1, more, less], [1, less, more]], device=device) / 3**0.5


def rotate(image: Tensor) -> Tensor:
    """From (B, 3, H, W) RGB to luma and two chromas, or back: the three-point Hartley transform is its own inverse."""
    return (_hartley(image.device) @ image.flatten(2)).view(image.shape)


def block_pairs(motion: ShotMotion, step: int) -> Tensor:
    """(N, 2, 3, BLOCK, BLOCK): wholly visible blocks, and the same in the next frame to the nearest pixel."""
    frames, rng = motion.frames, np.random.default_rng(0)
    flow, pairs = motion.hop(step, 1).flows[0].cpu() * frames.cell, []
    size = [min(SIDE, length // BLOCK * BLOCK) for length in frames.size]
    for _ in range(min(BOXES, 4 * frames.size[0] * frames.size[1] // SIDE**2 + 1) if min(size) else 0):
        top, left = (int(rng.integers(whole - part + 1)) for whole, part in zip(frames.size, size, strict=True))
        right, down = flow[:, (top + size[0] // 2) // frames.cell, (left + size[1] // 2) // frames.cell].tolist()
        box = Box(top, left, *size)
        both = torch.cat([frames.crop(step, box), frames.crop(step + 1, box.moved(round(down), round(right)))])
        pairs.append(both.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK).permute(2, 3, 0, 1, 4, 5).flatten(0, 1))
    blocks = torch.cat(pairs).cpu() if pairs else torch.zeros(0, 2, 4, BLOCK, BLOCK, device="cpu")
    return blocks[blocks[:, :, 3].flatten(1).all(1)][:, :, :3]


def imitate(samples: Tensor) -> Tensor:
    """A seamless (3, SHEET, SHEET) noise with the size and colours of (N, 3, BLOCK, BLOCK) samples.

    Colour is matched frequency by frequency: video, for one, has much coarser noise in chroma than in luma.
    """
    spectra = torch.fft.fft2(samples, norm="ortho").permute(2, 3, 1, 0)
    powers, axes = torch.linalg.eigh((spectra @ spectra.mH).real / len(samples))
    mixes = axes * powers.clamp_min(0).sqrt()[..., None, :] @ axes.mT
    kernels = torch.fft.fftshift(torch.fft.ifft2(mixes.permute(2, 3, 0, 1)).real, (2, 3))
    white = torch.from_numpy(np.random.default_rng(0).standard_normal((3, SHEET, SHEET), np.float32))
    sheet: Tensor = torch.fft.irfft2((torch.fft.rfft2(kernels, (SHEET, SHEET)) * torch.fft.rfft2(white)).sum(1))
    return sheet


def measure_grain(motion: ShotMotion, steps: Sequence[int]) -> Entry:
    """The fields of `Grain`, from these steps; no entries if too little can be seen."""
    parts = [block_pairs(motion, step) for step in steps]
    if sum(map(len, parts)) < 4 * KNOTS:
        return {}
    blocks = torch.cat(parts)
    mean, change = blocks.mean(1), (blocks[:, 1] - blocks[:, 0]) / 2**0.5
    # Take out what a small shift, a change of focus or a change of light explains.
    causes = torch.stack([torch.ones_like(mean), mean, *gradients(mean), mean - blur(mean)], -1).flatten(2, 3)
    basis = torch.linalg.qr(causes).Q
    noise = change - (basis @ (basis.mT @ change.flatten(2)[..., None])).view_as(change)
    # By the median, so that the sparse noise of video compression is not taken for strong grain.
    power = (noise.flatten(2).abs().median(2).values * 1.4826).square().mean(1)
    brightness = mean.mean((1, 2, 3))
    knots, strengths, samples = [], [], []
    for members in brightness.argsort(stable=True).tensor_split(KNOTS):
        level = power[members].quantile(QUIET)
        knots.append(brightness[members].median())
        strengths.append((level * 1.2).sqrt())  # the quantile and the fit both read a little low
        quiet = members[power[members] <= 1.3 * level]
        samples.append(noise[quiet] / (noise[quiet].square().mean((1, 2, 3), keepdim=True) + 1e-12).sqrt())
    unit = rotate(torch.cat(samples))
    sizes = unit.transpose(0, 1).flatten(1).abs()  # by the median again, since chroma is the sparser
    typical = sizes.median(1).values * 1.4826 / (sizes.square().mean(1).sqrt() + 1e-12)
    sheet = imitate(unit * (typical / (typical[0] + 1e-12)).clamp_max(1).view(3, 1, 1))
    return {"brightness": torch.stack(knots), "strength": torch.stack(strengths), "sheet": sheet}


@dataclass(frozen=True)
class Grain:
    brightness: Tensor  # (KNOTS,) working values, ascending
    strength: Tensor  # (KNOTS,) standard deviation at each
    sheet: Tensor  # (3, SHEET, SHEET) of unit strength, in luma and chroma

    @functools.cached_property
    def _fine_power(self) -> Tensor:
        return (self.sheet - blur(self.sheet[None], 2)).square().mean((2, 3), keepdim=True) + 1e-12

    def _noise(self, number: int, box: Box) -> Tensor:
        """(3, H, W). Each frame has its own place on the sheet, so tiles that overlap get the same grain there."""
        down, right = np.random.default_rng(number % 2**32).integers(SHEET, size=2).tolist()
        noise = self.sheet
        for axis, start, length in ((1, box.top + down, box.height), (2, box.left + right, box.width)):
            ends = [start, *range(start // SHEET * SHEET + SHEET, start + length, SHEET), start + length]
            noise = torch.cat([noise.narrow(axis, a % SHEET, b - a) for a, b in itertools.pairwise(ends)], axis)
        return noise

    def renew(self, picture: Tensor, softening: Tensor, bare: Tensor, number: int, boxes: Sequence[Box]) -> Tensor:
        """The picture, with the grain that pulled pixels brought, which would hang frozen, swapped for new.

        `softening` is the power of the layers' fine detail over that of their blend, and `bare` the share that has
        no grain; both are thumbnails. Fine detail ends no stronger than in the layers that it came from, so a clean
        sky stays clean. That holds for luma and chroma apart, since texture in the one would hide grain in the other.
        """
        size = size_of(picture)
        noise = torch.stack([self._noise(number, box) for box in boxes])
        level = halve(picture).mean(1, keepdim=True)
        strength = self.strength[0].expand_as(level)
        for k in range(KNOTS - 1):
            ramp = ((level - self.brightness[k]) / (self.brightness[k + 1] - self.brightness[k] + 1e-6)).clamp(0, 1)
            strength = strength + ramp * (self.strength[k + 1] - self.strength[k])
        fine, unit = rotate(picture - blur(picture, 2)), self._fine_power
        have = blur(halve(fine * fine), 3) + 1e-12
        grain = strength.square() * unit
        softening, bare = F.interpolate(torch.cat([softening, bare], 1), size_of(have), mode="bilinear").split(1, 1)
        due = have * softening.clamp_max(4) * RESAMPLED + grain * bare
        # Under strong texture, old grain cannot be told from the picture, and less is swapped.
        fresh = grain.minimum(due) * (0.5 + 0.5 * (2 * grain / due).clamp_max(1))
        kept = ((due - fresh) / have).clamp(0, 1)
        change = fine.mul_(double(kept.sqrt_().sub_(1), size)).addcmul_(noise, double((fresh / unit).sqrt_(), size))
        return rotate(change).add_(picture)
