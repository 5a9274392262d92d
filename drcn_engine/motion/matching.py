"""Two ways to improve a flow between masked images, both blind to pixels that are not visible."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drcn_engine.imaging import (
    blur,
    coordinates,
    energy,
    gradients,
    halve_and_blur,
    neighbours,
    sample,
    size_of,
    solid,
)

# In working values, unless they say otherwise.
NOISE = 0.003  # differences below this say nothing about motion
CENTRING = 0.95  # of a window's mean is removed: all of it would lose a plain ramp's motion too
SLOPE_ERROR = 0.02  # the share of the squared slope that sampling leaves as mismatch
EVEN_FLOW = 0.06  # cells: between neighbours that differ by less, smoothing is quadratic
DAMPING = 0.15  # keeps Jacobi's sweeps from settling into a chequerboard
EDGE = 0.058  # a step in colour that halves a link
WEAKEST_LINK = 0.1
WORST_MISS = 0.3  # summed over the colours: any worse is as bad
CHALLENGE, LEAST_GAIN = 0.8, 0.002  # a guess must cut the first one's miss to this share, and by this much more


@dataclass(frozen=True)
class Equations:
    """Lucas-Kanade's normal equations for each cell, from the slopes along x and y and the change over time."""

    squares: Tensor  # (B, 2, h, w): xx and yy
    cross: Tensor  # (B, 1, h, w): xy
    change: Tensor  # (B, 2, h, w): xt and yt


def normal_equations(a: Tensor, b: Tensor) -> Equations:
    """For two aligned grey (B, 2, 2h, 2w) masked images.

    Each window's mean is removed, so a change of light is no motion, and its weight falls with its mismatch.
    """
    (first, first_seen), (second, second_seen) = a.split(1, 1), b.split(1, 1)
    seen = solid(first_seen * second_seen)
    slopes = torch.cat([*gradients(first + second), second - first], 1)  # x, y, t; a cell is two pixels
    weighted = slopes * seen
    count, sums = halve_and_blur(seen), halve_and_blur(weighted)
    means = sums * (CENTRING / (count + 1e-3))
    xx_yy_tt = halve_and_blur(weighted * slopes) - means * sums
    xy_yt_tx = halve_and_blur(weighted * slopes.roll(-1, 1)) - means * sums.roll(-1, 1)
    squares, tt = xx_yy_tt.split(2, 1)
    weight = (tt.clamp_min(0) + squares.sum(1, keepdim=True) * (SLOPE_ERROR / 4) + NOISE**2).reciprocal()
    xy, yt_xt = (xy_yt_tx * weight).split([1, 2], 1)
    return Equations(squares * weight, xy, yt_xt.flip(1))


def relax(flow: Tensor, equations: Equations, stiffness: float, sweeps: int, links: Tensor | None = None) -> Tensor:
    """Trade the equations against total variation, which lets motion edges stay sharp.

    `links` is (B, 4, h, w): how strongly each cell is tied to its `neighbours`.
    """
    squares, cross = equations.squares, equations.cross
    right = squares * flow + cross * flow.flip(1) - equations.change
    ties = energy(torch.stack(neighbours(flow), 1) - flow[:, None])[:, :, 0].add_(EVEN_FLOW**2).rsqrt_().mul_(stiffness)
    if links is not None:
        ties = ties * links
    tied = ties.sum(1, keepdim=True)
    own, total = tied * DAMPING, tied * (1 + DAMPING)
    diagonal = squares + total
    determinant = (diagonal[:, :1] * diagonal[:, 1:] - cross * cross).maximum(total * total)
    straight, across = diagonal.flip(1) / determinant, -cross / determinant
    for _ in range(sweeps):
        pull = torch.addcmul(right, own, flow)
        for tie, other in zip(ties.split(1, 1), neighbours(flow), strict=True):
            pull.addcmul_(tie, other)
        flow = (straight * pull).addcmul_(across, pull.flip(1))
    return flow


def colour_links(image: Tensor) -> Tensor:
    """(B, 4, H, W) ties that are weak across a visible edge of a masked image."""
    around = torch.stack(neighbours(image), 1)
    steps = energy(around[:, :, :-1] - image[:, None, :-1])[:, :, 0] * around[:, :, -1] * image[:, -1:]
    return WEAKEST_LINK + (1 - WEAKEST_LINK) / (1 + steps / EDGE**2)


def best_of(a: Tensor, b: Tensor, flows: Tensor) -> Tensor:
    """Per cell, that of the (B, 2, N, H, W) flows under which masked image `b` looks most like `a`.

    The first stays unless clearly beaten. Flows are compared only on pixels that both can see,
    so that none wins by landing in the hole.
    """
    height, width = size_of(a)
    points = (flows + coordinates((height, width), a.device)[:, :, None]).flatten(2, 3)
    moved = sample(b, points, clamp=False).unflatten(2, (-1, height))
    miss = moved[:, :-1].sub_(a[:, :-1, None]).abs_().sum(1).clamp_max_(WORST_MISS)
    seen = solid(moved[:, -1] * a[:, -1:])
    gain = blur((miss[:, :1] * CHALLENGE - miss).mul_(seen * seen[:, :1]), 2) - LEAST_GAIN
    gain[:, 0] = 0
    choice = gain.max(1, keepdim=True).indices
    return flows.gather(2, choice[:, None].expand(-1, 2, -1, -1, -1))[:, :, 0]
