"""Two ways to improve a flow, both blind to pixels that are not visible.

A *view* is (B, C + 1, H, W): an image, then a channel that is 1 where it may be looked at.
"""

import torch
from torch import Tensor

from drcn_engine.imaging import blur, constant, coordinates, energy, halve_and_blur, neighbours, pad, sample, size_of

NOISE = 0.003  # differences below this, in working values, say nothing about motion


def solid(visibility: Tensor) -> Tensor:
    """1 only where an interpolated sample touched nothing hidden."""
    return (visibility * 20 - 19).clamp_(0, 1)


def normal_equations(a: Tensor, b: Tensor) -> Tensor:
    """Lucas-Kanade's (B, 5, H/2, W/2) terms xx, xy, yy, xt, yt for two aligned grey views.

    Each window's mean is removed, so a change of light is no motion, and its weight falls with its mismatch.
    """
    (first, a_seen), (second, b_seen) = a.split(1, 1), b.split(1, 1)
    seen, wide = solid(a_seen * b_seen), pad(first + second, 1)
    slopes = a.new_empty((len(a), 3, *size_of(a)))  # x and y are four times too steep
    dx, dy, dt = slopes.split(1, 1)
    torch.sub(wide[..., 1:-1, 2:], wide[..., 1:-1, :-2], out=dx)
    torch.sub(wide[..., 2:, 1:-1], wide[..., :-2, 1:-1], out=dy)
    torch.sub(second, first, out=dt)
    terms = a.new_empty((len(a), 10, *size_of(a)))
    count, weighted, squares, with_y, with_t = terms.split([1, 3, 3, 1, 2], 1)
    count.copy_(seen)
    torch.mul(slopes, seen, out=weighted)
    torch.mul(weighted, slopes, out=squares)
    torch.mul(weighted[:, :1], dy, out=with_y)
    torch.mul(weighted[:, :2], dt, out=with_t)
    n, x, y, t, xx, yy, tt, xy, xt, yt = halve_and_blur(terms).unbind(1)
    inverse = (n + 1e-3).reciprocal_().mul_(-0.95)
    mx, my, mt = x * inverse, y * inverse, t * inverse
    centred = xx.addcmul_(mx, x), xy.addcmul_(mx, y), yy.addcmul_(my, y), xt.addcmul_(mx, t), yt.addcmul_(my, t)
    mismatch = tt.addcmul_(mt, t).clamp_min_(0).add_(xx + yy, alpha=0.02 / 16).add_(NOISE**2)
    # A step of one flow cell is two image pixels.
    return torch.stack(centred, 1).div_(mismatch[:, None]).mul_(_units(a.device))


@constant
def _units(device: torch.device) -> Tensor:
    return torch.tensor([4 / 16, 4 / 16, 4 / 16, 2 / 4, 2 / 4], device=device).view(5, 1, 1)


def relax(flow: Tensor, terms: Tensor, stiffness: float, sweeps: int, links: Tensor | None = None) -> Tensor:
    """Trade the `normal_equations` against total variation, which lets motion edges stay sharp.

    `links` is (B, 4, H, W): how strongly each cell is tied to its `neighbours`.
    """
    xx, xy, yy, xt, yt = terms.split(1, 1)
    u, v = flow.split(1, 1)
    right = torch.cat([xx * u + xy * v - xt, xy * u + yy * v - yt], 1)
    ties = torch.cat([energy(other - flow) for other in neighbours(flow)], 1).add_(0.06**2).rsqrt_().mul_(stiffness)
    if links is not None:
        ties = ties * links
    total = ties.sum(1, keepdim=True) * 1.15  # the excess damps Jacobi's checkerboard mode
    own = total * (0.15 / 1.15)
    inverse = 1 / ((xx + total) * (yy + total) - xy * xy).maximum(total * total)
    diagonal, cross = torch.cat([yy + total, xx + total], 1) * inverse, -xy * inverse
    each = ties.split(1, 1)
    for _ in range(sweeps):
        pull = torch.addcmul(right, own, flow)
        for tie, other in zip(each, neighbours(flow), strict=True):
            pull.addcmul_(tie, other)
        flow = (diagonal * pull).addcmul_(cross, pull.flip(1))
    return flow


def colour_links(view: Tensor) -> Tensor:
    """(B, 4, H, W) ties that are weak across a visible edge."""
    image, seen = view[:, :-1], view[:, -1:]
    steps = [energy(other[:, :-1] - image) * other[:, -1:] for other in neighbours(view)]
    return 0.1 + 0.9 / (1 + torch.cat(steps, 1) * seen * 300.0)


def best_of(a: Tensor, b: Tensor, flows: Tensor) -> Tensor:
    """Per cell, that of the (B, 2, N, H, W) flows under which colour view `b` looks most like `a`.

    The first stays unless clearly beaten. Flows are compared only on pixels that both can see,
    so that none wins by landing in the hole.
    """
    height, width = size_of(a)
    points = (flows + coordinates((height, width), a.device)[:, :, None]).flatten(2, 3)
    moved = sample(b, points, clamp=False).unflatten(2, (-1, height))
    miss = moved[:, :-1].sub_(a[:, :-1, None]).abs_().sum(1).clamp_max_(0.3)
    seen = solid(moved[:, -1] * a[:, -1:])
    gain = blur((miss[:, :1] * 0.8 - miss).mul_(seen * seen[:, :1]), 2) - 0.002
    gain[:, 0] = 0
    choice = gain.max(1, keepdim=True).indices
    return flows.gather(2, choice[:, None].expand(-1, 2, -1, -1, -1))[:, :, 0]
