"""How the light changes between aligned frames: for each colour, a log gain that varies smoothly over the frame."""

import torch
from torch import Tensor

from drcn_engine.imaging import Size, halve, size_of, solid, weighted_mean
from drcn_engine.motion.plane import grid_terms, least_squares
from drcn_engine.space import WorkingSpace

SAMPLES = 48  # along the longer side
TOLERANCES = (0.3, 0.1, 0.04, 0.02, 0.02)  # in log gain, round by round: what misses by more has moved instead
DIM = 0.03  # working values below which noise outweighs a change of light
NOISE = 0.012  # in log gain: an unevenness this slight is error, which would build up over a long trace
RIDGE = 1e-4
CLIPPED = 0.985  # of a frame's brightest value
UNCLIPPED = 0.15, 0.45  # of what both frames show: over this range the fit takes over from the mean change


def white_of(image: Tensor) -> Tensor:
    """(B, 1, 1, 1): a masked image's brightest value. If it has clipped, it did so there."""
    return image[:, :3].amax((1, 2, 3), keepdim=True)


def clipped(image: Tensor) -> Tensor:
    """(B, 3, H, W) bool."""
    return image[:, :3] > CLIPPED * white_of(image)


def light_change(before: Tensor, after: Tensor, weight: Tensor, space: WorkingSpace) -> Tensor:
    """(B, 3, TERMS): how much brighter `after` is. Both are masked images, and `weight` is (B, 1, H, W)."""
    stride = max(1, max(size_of(before)) // (3 * SAMPLES))
    before, after, weight = (field[..., ::stride, ::stride] for field in (before, after, weight))
    weight = solid(before[:, 3:] * after[:, 3:]) * weight
    burnt = clipped(before) | clipped(after)
    sums = torch.cat([before[:, :3], after[:, :3], ~burnt, torch.ones_like(weight)], 1) * weight
    while max(size_of(sums)) > SAMPLES:
        sums = halve(sums)
    shown = sums[:, -1:]
    first, second, unclipped = (sums[:, :-1] / shown.clamp_min(1e-6)).split(3, 1)
    change = space.log_light(second) - space.log_light(first)
    level = first.minimum(second).clamp_min(0)
    weight = shown * (solid(unclipped) * level.square() / (level.square() + DIM**2) + 1e-3)

    terms = grid_terms(size_of(change), change.device).flatten(1)
    robust = weight
    for tolerance in TOLERANCES:
        light = least_squares(terms, change.flatten(2), robust.flatten(2), free=1, ridge=RIDGE)
        fitted = light_field(light, size_of(change))
        miss = (change - fitted).abs().amax(1, keepdim=True)
        scale = weighted_mean(miss, robust.mean(1, keepdim=True)).clamp_min(tolerance)
        robust = weight / (1 + (miss / scale).square()).square()
    even = weighted_mean(fitted, robust)
    unevenness = weighted_mean((fitted - even).square(), robust)[..., 0]
    # No fit explains a white frame, but the mean change into it and that out of it add up rightly.
    told = ((weighted_mean(solid(unclipped), shown) - UNCLIPPED[0]) / (UNCLIPPED[1] - UNCLIPPED[0])).clamp(0, 1)
    even = torch.lerp(weighted_mean(change, shown), even, told)
    flat = torch.cat([even[..., 0], torch.zeros_like(light[..., 1:])], 2)
    return torch.lerp(flat, light, told[..., 0] * unevenness.square() / (unevenness.square() + NOISE**4))


def light_field(light: Tensor, size: Size) -> Tensor:
    """(B, 3, H, W) log gains."""
    return torch.unflatten(light @ grid_terms(size, light.device).flatten(1), 2, size)


def relit(image: Tensor, light: Tensor, space: WorkingSpace) -> Tensor:
    """A masked image under a `light_change`."""
    return torch.cat([space.relight(image[:, :3], light_field(light, size_of(image))), image[:, 3:]], 1)
