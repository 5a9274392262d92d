"""What two aligned frames say about their exposure, and about whether they belong together."""

from torch import Tensor

from drcn_engine.imaging import blur
from drcn_engine.motion.matching import solid
from drcn_engine.space import WorkingSpace


def mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True).clamp_min(1e-6)


def light_change(before: Tensor, after: Tensor, trust: Tensor, space: WorkingSpace) -> Tensor:
    """(B, 3): how much brighter `after` is, in units of the space's `response`. Both are colour views."""
    change, response = after[:, :3] - before[:, :3], space.response((after[:, :3] + before[:, :3]) / 2)
    weight = seen = solid(before[:, 3:] * after[:, 3:]) * (trust + 0.01)
    for scale in (0.03, 0.01, 0.005, 0.005):
        light = mean(change * response, weight) / (mean(response * response, weight) + 1e-4)
        weight = seen / (1 + ((change - light * response) / scale).square())
    return light.flatten(1)


def _unlikeness(a: Tensor, b: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """(B,) each: the mean difference of two pictures, and the most that it could be."""
    return mean((a - b).abs(), seen).mean(1).flatten(), mean(a.abs() + b.abs(), seen).mean(1).flatten()


def is_cut(before: Tensor, after: Tensor, trust: Tensor) -> Tensor:
    """(B,) bool: True where even the best motion leaves two frames unlike, whatever their exposure."""
    seen = solid(before[:, 3:] * after[:, 3:])
    share = blur(seen).clamp_min(1e-3)
    a, b = (blur(view[:, :3] * seen) / share for view in (before, after))
    miss, contrast = _unlikeness(a - mean(a, seen), b - mean(b, seen), seen)
    unlike = miss > 0.004 + 0.2 * contrast
    if not unlike.any():
        return unlike
    near = blur(seen, 6).clamp_min(1e-3)
    fine_miss, detail = _unlikeness(a - blur(a * seen, 6) / near, b - blur(b * seen, 6) / near, seen)
    # Two smooth skies can be tracked into each other, but then none of the detail matches.
    return unlike & ((mean(trust, seen).flatten() < 0.5) | ((fine_miss > 0.6 * detail) & (miss > 0.02)))
