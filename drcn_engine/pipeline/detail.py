"""From the networks' picture, which is at the thumbnails' size, to the plate's own resolution.

What a thumbnail lacks comes from the pixels of the layers that the networks chose, and only inside the hole.
"""

import torch
from torch import Tensor

from drcn_engine.imaging import blur, constant, double, energy, enlarge, halve, pad
from drcn_engine.network.drcn import Completion
from drcn_engine.pipeline.frames import Box
from drcn_engine.pipeline.layers import Layers
from drcn_engine.pipeline.pull import Cells

MINOR = 0.25  # a layer with less than this share of the first's weight gives no detail


@constant
def _enlargement(factor: int, device: torch.device) -> Tensor:
    """(16, cell ** 2): the shares in a cell's pixels of the 4x4 thumbnail pixels in and around it."""
    impulses = torch.eye(16, device=device).view(16, 1, 4, 4)
    return enlarge(impulses, factor)[..., factor : 3 * factor, factor : 3 * factor].flatten(1)


def full_size(layers: Layers, window: Box, done: Completion) -> tuple[Tensor, Tensor]:
    """The (B, 3, H, W) picture; and, as a thumbnail, the power of the layers' fine detail over that of their blend."""
    frames, pulled = layers.frames, layers.pulled[(..., *window.scaled(2).slices)]
    weights = done.weights[:, :-1].transpose(0, 1) * pulled[:, :, 3]
    weights = weights.sub_(weights.amax(0), alpha=MINOR).clamp_min_(0)
    total = weights.sum(0)
    weights /= total.clamp_min(1e-20)
    covered = total.sign()[:, None]
    blend = torch.addcmul((pulled[:, :, :3] * weights[:, :, None]).sum(0), done.picture, 1 - covered)
    hole = layers.hole[(..., 0, *window.slices)]
    cells = Cells.of(layers.sightings, layers.tiles, window, halve(weights) * hole > 0)
    values = cells.pull(layers.shifts, layers.references.pixels, layers.space)
    near = pad(weights, 1).unfold(2, 4, 2).unfold(3, 4, 2)[cells.index].flatten(1)
    values *= near @ _enlargement(frames.factor, near.device)
    sums, share = cells.lay(values, frames.cell, merge=True)[0].split(3, 1)
    gain = done.gain * (1 - done.weights[:, -1:])
    low, blend, gain = enlarge(torch.cat([done.picture, blend, gain], 1), frames.factor).split(3, 1)
    picture = torch.addcmul(low, torch.addcmul(sums, blend, share, value=-1), gain / share.clamp_min(0.05))
    return picture, _softening(pulled, weights)


def _softening(pulled: Tensor, weights: Tensor) -> Tensor:
    views = pulled.flatten(0, 1)
    soft = blur(views)
    fine = ((views[:, :3] - soft[:, :3]) * soft[:, 3:].ge_(0.999)).unflatten(0, pulled.shape[:2])
    weighted = fine * weights[:, :, None]
    powers = torch.cat([(weighted * fine).sum((0, 2))[:, None], energy(weighted.sum(0))], 1)
    own, merged = blur(halve(powers), 3).add_(1e-12).split(1, 1)
    return double(own / merged)
