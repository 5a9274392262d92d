"""Optical flow that never looks at the hole."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from drcn_engine.imaging import (
    blur,
    dilate,
    double,
    energy,
    extent,
    halve,
    in_pieces,
    neighbours,
    reduce,
    size_of,
    spread,
    warp,
)
from drcn_engine.motion.matching import best_of, colour_links, normal_equations, relax, solid
from drcn_engine.motion.plane import fit_plane

COARSEST = 24  # cells along the longer side of the level that is searched exhaustively
SURROUNDINGS = 20  # cells
AT_ONCE = 60_000  # cells; more would take memory, and leave the processor's cache
STIFFNESS = 0.07
TEXTURED = 8.0  # cells whose normal equations weigh less than this follow their surroundings


def shrink(view: Tensor) -> Tensor:
    """The next pyramid level of a view. Thin holes heal, since half of a cell is enough to know its colour."""
    weighted = view * view[:, -1:]
    weighted[:, -1:] = view[:, -1:]
    colour, seen = (small := reduce(weighted)).tensor_split([-1], 1)
    colour /= seen.clamp_min(1e-4)
    seen.mul_(4).sub_(2).clamp_(0, 1)
    return small


def pyramid(frames: Iterable[Tensor]) -> list[Tensor]:
    """From T + 1 colour views, each (1, 4, H, W), the levels that `estimate` needs. The first is grey."""
    views = [torch.cat(level) for level in zip(*((grey(f, erode=False), shrink(f)) for f in frames), strict=True)]
    while len(views) < 3 or max(size_of(views[-1])) > COARSEST:
        views.append(shrink(views[-1]))
    return views


def grey(view: Tensor, *, erode: bool = True) -> Tensor:
    """A grey view; with `erode`, visible only where its gradient is."""
    return torch.cat([view[:, :-1].mean(1, keepdim=True), -dilate(-view[:, -1:], int(erode))], 1)


def nearness(seen: Tensor) -> Tensor:
    """A weight that favours the surroundings of the hole."""
    hidden, sizes = 1 - seen, []
    while max(size_of(hidden)) > COARSEST:
        sizes.append(size_of(hidden))
        hidden = halve(hidden)
    hidden = blur(hidden, 2)
    for size in reversed(sizes):
        hidden = double(hidden, size)
    return hidden / hidden.amax((2, 3), keepdim=True).clamp_min(1e-6) + 0.03


def complete(flow: Tensor, trust: Tensor, plane: Tensor) -> Tensor:
    """The plane, plus what trusted cells add to it. Cells far off the plane reach less far into the hole."""
    residual = flow - plane
    reach = trust / (1 + energy(residual) * 3)
    return torch.lerp(plane + spread(residual, reach, gain=4), flow, trust)


def trusted(flow: Tensor, seen: Tensor) -> Tensor:
    """Where a flow was measured: visible at both ends, and undone by the flow back. Batches are as in `estimate`."""
    other = warp(torch.cat([flow, seen], 1).roll(len(flow) // 2, 0), flow, clamp=False)
    miss = energy(flow + other[:, :2]) / (0.25 + 0.01 * energy(flow))
    return solid(seen * other[:, 2:]) * (2 - miss).clamp(0, 1)


def borrowed(flow: Tensor, plane: Tensor) -> list[Tensor]:
    """A flow, the plane's, and those of cells a little way off, which is how motion edges get sharp."""
    return [flow, plane, *(other + plane for other in neighbours(flow - plane, 4))]


def _terms(a: Tensor, b: Tensor, flow: Tensor) -> Tensor:
    return normal_equations(a, warp(b, double(2 * flow, size_of(a)), clamp=False))


def improve(a: Tensor, fine: Tensor, guesses: list[Tensor], plane: Tensor, turns: int) -> tuple[Tensor, Tensor]:
    """The best of the guesses, refined on the `fine` frames of twice the size; and how textured each cell is."""
    b, seen = a.roll(len(a) // 2, 0), a[:, 3:]
    moved = warp(b, guesses[0], clamp=False)
    both = solid(moved[:, 3:] * seen)
    b[:, :3] += ((a - moved)[:, :3] * both).sum((2, 3), keepdim=True) / (both.sum((2, 3), keepdim=True) + 1)
    cells = math.prod(size_of(a))
    flow = in_pieces(best_of, 6 * AT_ONCE // (cells * len(guesses)), a, b, torch.stack(guesses, 2))
    fine, links = origins_of(grey(fine)), colour_links(a)
    other = fine.roll(len(a) // 2, 0)
    for _ in range(turns):
        terms = in_pieces(_terms, AT_ONCE // cells, fine, other, flow)
        flow = plane + relax(flow - plane, terms, STIFFNESS, 5, links)
    return flow, (terms[:, :1] + terms[:, 2:3]) / TEXTURED


def origins_of(frames: Tensor) -> Tensor:
    """The frame that each flow starts from: all those there, and then all those back."""
    return torch.cat([frames[:-1], frames[1:]])


def _finest(fine: Tensor, frames: Tensor, *, coarse: Tensor) -> Tensor:
    """(2, T, 3, h, w) flow and trust, from the coarser level's (2, T, 5, ..) flow, plane and trust.

    This level is most of the cost, and only the hole's surroundings need it.
    """
    seen = origins_of(frames[:, 3:])
    flow, plane, trust = double(coarse.flatten(0, 1), size_of(seen)).split(2, 1)
    trust *= seen
    rows, columns = extent(1 - seen, SURROUNDINGS + int((flow.abs() * (1 - seen)).amax()))
    part = (..., rows, columns)
    fine = fine[..., 2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
    near, texture = improve(origins_of(frames[part]), fine, borrowed(flow[part], plane[part]), plane[part], 1)
    # What leaves the window was not matched there, and keeps its coarser flow.
    stays = warp(torch.ones_like(texture), flow[part], clamp=False)
    flow[part] = torch.lerp(flow[part], near, stays)
    trust[part] = sure = torch.lerp(trust[part], trusted(near, seen[part]), stays)
    plane = fit_plane(flow[part], sure * texture / (texture + 1) * nearness(seen[part]))
    flow[part] = complete(flow[part], sure * torch.lerp(torch.ones_like(texture), texture.clamp(0, 1), stays), plane)
    return torch.unflatten(torch.cat([flow, trust], 1), 0, (2, -1))


def estimate(levels: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Flows between the consecutive frames of a `pyramid`, completed inside the holes.

    Returns the (2T, 2, H/2, W/2) flows, all there and then all back, and the (2T, 1, H/2, W/2) trust in them.
    """
    top = len(levels) - 1
    plane = flow = torch.zeros_like(origins_of(levels[top])[:, :2])

    def nudged(steps: Iterable[tuple[int, int]]) -> list[Tensor]:
        return [flow + flow.new_tensor(step).view(1, 2, 1, 1) for step in steps]

    for level in range(top, 1, -1):
        a = origins_of(levels[level])
        seen = a[:, 3:]
        if level == top:
            guesses = [flow, *nudged((x, y) for x in range(-3, 4) for y in range(-2, 3) if x or y)]
        else:
            flow, plane = (double(2 * field, size_of(a)) for field in (flow, plane))
            guesses = [*borrowed(flow, plane), torch.zeros_like(flow), *nudged(((2, 0), (-2, 0), (0, 2), (0, -2)))]
        flow, texture = improve(a, levels[level - 1], guesses, plane, 3)
        trust = trusted(flow, seen)
        plane = fit_plane(flow, trust * texture / (texture + 1) * nearness(seen))
        flow = complete(flow, trust * texture.clamp(0, 1), plane)
    coarse = torch.cat([2 * flow, 2 * plane, trust], 1).unflatten(0, (2, -1))
    run = max(1, AT_ONCE // math.prod(size_of(levels[1])))
    parts = [
        _finest(*(level[first : first + run + 1] for level in levels[:2]), coarse=coarse[:, first : first + run])
        for first in range(0, coarse.shape[1], run)
    ]
    flow, trust = torch.cat(parts, 1).flatten(0, 1).split(2, 1)
    return flow, trust
