"""Compare each candidate with the frame on the ring round the hole, and carry what that shows inwards."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import blur, double, energy, halve, push_pull, size_of, solid, unweighted

# Light changes smoothly. Where the difference is rougher or larger than these working values, something has moved.
ROUGH, LARGE = 0.02, 0.06
NO_CHANGE = 0.003  # the weight of leaving the light alone
SMOOTHING = 0.25  # less makes the change vary more slowly along the ring
MISMATCH_UNIT = 0.02  # working values


@dataclass(frozen=True)
class RingFit:
    light: Tensor  # (B, L, 3, h, w): what each candidate lacks, in working values
    mismatch: Tensor  # (B, L, 1, h, w): how badly it matches even so, on a log scale; 1 where it cannot be told


def fit_ring(proxy: Tensor, candidates: Tensor) -> RingFit:
    """For a (B, 4, 2h, 2w) proxy of the frame and (B, L, 4, 2h, 2w) masked images."""
    target = unweighted(proxy)[:, None]
    both = solid(candidates[:, :, 3:] * target[:, :, 3:])
    both[:, -1] *= proxy[:, 3:].floor()  # the rest of a pixel that the hole cuts is invented, and cannot match
    miss = ((target[:, :, :3] - candidates[:, :, :3]) * both).flatten(0, 1)
    cells = torch.cat([halve(field) for field in (miss, energy(miss), both.flatten(0, 1))], 1)
    sums, share = halve(blur(cells)).split(4, 1)
    mean, power = (sums / share.clamp_min(1e-3)).split(3, 1)
    rough = (power - energy(mean)).clamp_min(0)
    weight = share / (1 + rough / ROUGH**2 + energy(mean) / LARGE**2)
    light = push_pull(mean * weight / (weight + NO_CHANGE), (weight + NO_CHANGE) * SMOOTHING)
    mismatch = (power.sqrt() / MISMATCH_UNIT).log1p() * 0.5
    mismatch = push_pull((mismatch * share + 1e-3) / (share + 1e-3), share + 1e-4)
    fields = double(torch.cat([light, mismatch], 1), size_of(cells)).unflatten(0, candidates.shape[:2])
    return RingFit(*fields.split(3, 2))


def relit(candidates: Tensor, fit: RingFit) -> Tensor:
    colour, seen = candidates.split(3, 2)
    light = double(fit.light.flatten(0, 1)).view_as(colour)
    return torch.cat([torch.addcmul(colour, light, seen), seen], 2)
