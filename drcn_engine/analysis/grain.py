"""Measure the plate's grain, as what changes between aligned frames, so that texture is not mistaken for it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from drcn_engine.analysis.camera import BLOCK
from drcn_engine.analysis.motion import ShotMotion
from drcn_engine.imaging import blur, gradients, luma_and_chroma
from drcn_engine.scene.grid import boxes_of
from drcn_engine.scene.result import Grain

SIDE = 12  # of a patch, in pixels
PATCHES = 384  # on each step
KNOTS = 4  # brightnesses at which strength is measured
QUIET = 0.1  # the share of patches that are taken to hold grain and no motion
QUIET_MARGIN = 1.3  # and those with up to this much more power lend their shape
LOW_READING = 1.2  # the quantile and the fit both read a little low
MEDIAN_TO_DEVIATION = 1.4826  # for a normal distribution
SHEET = 32 * SIDE  # of the seamless sheet from which each frame's grain is cut
NO_GRAIN = Grain(np.zeros(0, np.float32), np.zeros(0, np.float32), np.zeros((3, 0, 0), np.float32))


def _patch_pairs(motion: ShotMotion, step: int) -> Tensor:
    """(N, 2, 3, SIDE, SIDE) on the CPU: wholly visible patches, and the same in the next frame to the nearest pixel."""
    pictures = motion.pictures
    room, cell = np.array(pictures.grid.size)[:, None] - SIDE, pictures.grid.cell
    corners = np.random.default_rng(0).integers(room + 1, size=(2, PATCHES))
    flow = motion.measured(step // BLOCK).flows[0, step % BLOCK, ::-1]
    moved = corners + (flow[:, *((corners + SIDE // 2) // cell)].astype(np.float32) * cell).round().astype(int)
    pairs = torch.stack(
        [
            pictures.masked(*pictures.plate(index).part(partial(boxes_of, corners=at.clip(0, room), size=(SIDE, SIDE))))
            for index, at in ((step, corners), (step + 1, moved))
        ]
    )
    pairs = pairs.permute(2, 0, 1, 3, 4).cpu()
    inside = torch.from_numpy((moved == moved.clip(0, room)).all(0))
    return pairs[inside & pairs[:, :, 3].flatten(1).bool().all(1)][:, :, :3]


def _imitate(samples: Tensor) -> Tensor:
    """A seamless (3, SHEET, SHEET) noise with the size and colours of (N, 3, SIDE, SIDE) samples.

    Colour is matched frequency by frequency: video, for one, has much coarser noise in chroma than in luma.
    """
    spectra = torch.fft.fft2(samples, norm="ortho").permute(2, 3, 1, 0)
    powers, axes = torch.linalg.eigh((spectra @ spectra.mH).real / len(samples))
    mixes = axes * powers.clamp_min(0).sqrt()[..., None, :] @ axes.mT
    kernels = torch.fft.fftshift(torch.fft.ifft2(mixes.permute(2, 3, 0, 1)).real, (2, 3))
    white = torch.from_numpy(np.random.default_rng(0).standard_normal((3, SHEET, SHEET), np.float32))
    sheet: Tensor = torch.fft.irfft2((torch.fft.rfft2(kernels, (SHEET, SHEET)) * torch.fft.rfft2(white)).sum(1))
    return sheet


def _unexplained(before: Tensor, after: Tensor) -> Tensor:
    """The change between patches, less what a small shift, a change of focus or a change of light explains."""
    mean, change = (before + after) / 2, (after - before) / 2**0.5
    causes = torch.stack([torch.ones_like(mean), mean, *gradients(mean), mean - blur(mean)], -1).flatten(2, 3)
    basis: Tensor = torch.linalg.qr(causes).Q
    return change - (basis @ (basis.mT @ change.flatten(2)[..., None])).view_as(change)


def measure_grain(motion: ShotMotion, steps: Sequence[int]) -> Grain:
    parts = [_patch_pairs(motion, step) for step in steps if min(motion.pictures.grid.size) >= SIDE]
    if sum(map(len, parts)) < 4 * KNOTS:
        return NO_GRAIN
    pairs = torch.cat(parts)
    noise, brightness = _unexplained(pairs[:, 0], pairs[:, 1]), pairs.mean((1, 2, 3, 4))
    # By the median, so that the sparse noise of video compression is not taken for strong grain.
    power = (noise.flatten(2).abs().median(2).values * MEDIAN_TO_DEVIATION).square().mean(1)
    knots, strengths, samples = [], [], []
    for members in brightness.argsort(stable=True).tensor_split(KNOTS):
        level = power[members].quantile(QUIET)
        knots.append(brightness[members].median())
        strengths.append((level * LOW_READING).sqrt())
        quiet = noise[members[power[members] <= QUIET_MARGIN * level]]
        samples.append(quiet / (quiet.square().mean((1, 2, 3), keepdim=True) + 1e-12).sqrt())
    unit = luma_and_chroma(torch.cat(samples))
    sizes = unit.transpose(0, 1).flatten(1).abs()  # by the median again, since chroma is the sparser
    typical = sizes.median(1).values * MEDIAN_TO_DEVIATION / (sizes.square().mean(1).sqrt() + 1e-12)
    sheet = _imitate(unit * (typical / (typical[0] + 1e-12)).clamp_max(1).view(3, 1, 1))
    return Grain(torch.stack(knots).numpy(), torch.stack(strengths).numpy(), sheet.numpy())
